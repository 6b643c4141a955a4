from tools.registry import registry


def resolve_toolset(name):
    """Each tool is a toolset, and so is each MCP server."""
    return [each for each in registry.entries if name in ("all", each) or each.startswith(f"mcp__{name}__")]
