from hermes_cli.config import load_config
from hermes_cli.plugins import discover_plugins
from tools import tool_search
from tools.registry import registry
from toolsets import resolve_toolset

discover_plugins()  # midway through this import, as in Hermes


def get_tool_definitions(
    enabled_toolsets=None, disabled_toolsets=None, quiet_mode=False, skip_tool_search_assembly=False
):
    on = {name for toolset in enabled_toolsets or ["all"] for name in resolve_toolset(toolset)}
    off = [name for name, server in load_config().get("mcp_servers", {}).items() if not server.get("enabled", True)]
    on -= {name for toolset in [*off, *(disabled_toolsets or [])] for name in resolve_toolset(toolset)}
    schemas = {name: e.schema for name, e in registry.entries.items() if name in on and not e.check_fn}
    if "delegate_task" in schemas:
        limit = load_config().get("delegation", {}).get("max_concurrent_children", 3)
        text = f"Hand work to helpers, up to {limit} at once. Helpers cannot ask questions. Check what they claim."
        schemas["delegate_task"] = {**schemas["delegate_task"], "description": text}
    if not skip_tool_search_assembly:
        schemas = tool_search.with_search(schemas)
    return [{"type": "function", "function": schema} for schema in schemas.values()]
