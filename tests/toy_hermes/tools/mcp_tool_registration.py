from tools.registry import registry


def _register_from_cache_sync(name, config, entry):
    for tool in entry["tools"]:
        registry.add(f"mcp__{name}__{tool['name']}", tool["description"])
