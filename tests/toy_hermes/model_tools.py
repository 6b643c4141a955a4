from hermes_cli.config import load_config
from hermes_cli.plugins import discover_plugins
from tools.registry import registry

discover_plugins()  # midway through this import, as in Hermes


def get_tool_definitions(
    enabled_toolsets=None, disabled_toolsets=None, quiet_mode=False, skip_tool_search_assembly=False
):
    off = disabled_toolsets or []
    schemas = {name: e.schema for name, e in registry.entries.items() if name not in off and not e.check_fn}
    if "delegate_task" in schemas:
        limit = load_config().get("delegation", {}).get("max_concurrent_children", 3)
        text = f"Hand work to helpers, up to {limit} at once. Helpers cannot ask questions. Check what they claim."
        schemas["delegate_task"] = {**schemas["delegate_task"], "description": text}
    if not skip_tool_search_assembly:
        del schemas["todo_list"]
        text = "Search 1 more tool that loads on demand.\n\nCatalog:\n- todo_list: Keeps a list."
        schemas["tool_search"] = {"name": "tool_search", "description": text, "parameters": {}}
    return [{"type": "function", "function": schema} for schema in schemas.values()]
