"""A toy with Hermes's seams and none of its text. Run it to print the request that a new chat would send."""

import json
import sys

from agent.system_prompt import build_system_prompt_parts
from model_tools import get_tool_definitions


class AIAgent:
    def __init__(self, **settings):
        from agent.agent_init import init_agent

        init_agent(self, **settings)

    def _build_system_prompt(self):
        return "\n\n".join(filter(None, build_system_prompt_parts(self).values()))


if __name__ == "__main__":
    from tools.mcp_tool_registration import start_servers

    start_servers()
    agent = AIAgent(**json.loads(sys.argv[1]))
    side = get_tool_definitions(skip_tool_search_assembly=True)
    print(json.dumps({"prompt": agent._build_system_prompt(), "tools": agent.tools, "side": side}))
