from tools.registry import registry


def resolve_toolset(name):
    return registry.get_all_tool_names() if name == "all" else [name]
