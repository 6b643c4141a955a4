from hermes_cli.config import load_config
from hermes_cli.tools_config import _get_platform_tools
from tools.memory_tool import MemoryStore

from agent.memory_manager import MemoryManager


def init_agent(agent, model="gpt-4.1", platform="cli", skip_memory=False, enabled_toolsets=None, **more):
    config = load_config()
    agent.model, agent.platform, agent.session_id = model, platform, more.get("session_id")
    agent.enabled_toolsets = enabled_toolsets or sorted(_get_platform_tools(config, platform))
    agent.disabled_toolsets = more.get("disabled_toolsets") or config.get("agent", {}).get("disabled_toolsets")
    on = config.get("memory", {}).get("memory_enabled", True) and not skip_memory
    on = on and more.get("memory_agent_context") != "subagent"
    agent._memory_enabled = agent._user_profile_enabled = on
    agent._memory_store = MemoryStore() if on else None
    if on:
        agent._memory_store.load_from_disk()
    from run_agent import get_tool_definitions

    agent.tools = get_tool_definitions(agent.enabled_toolsets, agent.disabled_toolsets)
    provider = config.get("memory", {}).get("provider")
    agent._memory_manager = MemoryManager(provider) if provider else None
    if provider:
        agent.tools += [{"type": "function", "function": each} for each in agent._memory_manager.get_all_tool_schemas()]
    agent.valid_tool_names = {tool["function"]["name"] for tool in agent.tools}
