from tools.registry import registry

GROUPS = {"delegation": ["delegate_task"]}


def resolve_toolset(name):
    """Each tool is a toolset, and so is each group and each MCP server."""
    of_server = [each for each in registry.entries if each.startswith(f"mcp__{name}__")]
    return list(registry.entries) if name == "all" else of_server or GROUPS.get(name, [name])
