from hermes_cli.config import home

from agent import coding_context, prompt_builder
from agent.prompt_builder import DEFAULT_AGENT_IDENTITY, STEER_CHANNEL_NOTE, TASK_COMPLETION_GUIDANCE


def build_system_prompt_parts(agent, system_message=None):
    mode = coding_context.RuntimeMode()
    stable = [
        prompt_builder.load_soul_md() or DEFAULT_AGENT_IDENTITY,
        TASK_COMPLETION_GUIDANCE,
        "memory" in agent.valid_tool_names and prompt_builder.build_memory_guidance(),
        STEER_CHANNEL_NOTE,
        "gemini" in agent.model and prompt_builder.GOOGLE_MODEL_OPERATIONAL_GUIDANCE,
        mode.is_coding and coding_context.CODING_PROFILE.guidance,
        prompt_builder.PLATFORM_HINTS.get(agent.platform),
    ]
    profile = f"Active Hermes profile: default. The others, if any, are under {home()}/profiles/<name>/. Leave them be."
    volatile = [
        prompt_builder.build_skills_system_prompt(agent.valid_tool_names, mode.compact_skill_categories()),
        *(agent._memory_store.format_for_system_prompt(kind) for kind in ("memory", "user") if agent._memory_enabled),
        f"Active Hermes profile: {home().name}." if home().parent.name == "profiles" else profile,
        prompt_builder.build_environment_hints(),
    ]
    return {"stable": "\n\n".join(filter(None, stable)), "context": "", "volatile": "\n\n".join(filter(None, volatile))}
