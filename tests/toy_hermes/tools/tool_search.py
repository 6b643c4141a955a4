import json
from types import SimpleNamespace

from hermes_cli import config

from tools.registry import registry

ALWAYS_DEFERRED = ()  # how their names start; Hermes has its MCP tools here


def load_config():
    settings = config.load_config().get("tools", {}).get("tool_search", {})
    return SimpleNamespace(
        enabled=settings.get("enabled", "on"),
        effective_defer_tools=frozenset(settings.get("defer", ["todo_list"])),
        listing_max_tokens=settings.get("listing_max_tokens", 4000),
    )


def with_search(schemas):
    """The deferred tools give way to one that lists them: by a row each or, if that is too long, by name."""
    settings = load_config()
    deferred = [name for name in schemas if name in settings.effective_defer_tools or name.startswith(ALWAYS_DEFERRED)]
    if not deferred or settings.enabled == "off":
        return schemas
    rows = "\n".join(f"- {name}: {schemas[name]['description'].split('. ')[0].rstrip('.')}." for name in deferred)
    listing = rows if len(rows) / 4 <= settings.listing_max_tokens else ", ".join(deferred)
    text = f"Search {len(deferred)} more tool that loads on demand.\n\nCatalog:\n{listing}"
    listed = {name: schema for name, schema in schemas.items() if name not in deferred}
    return {**listed, "tool_search": {"name": "tool_search", "description": text, "parameters": {}}}


def build_catalog(definitions):
    functions = [each["function"] for each in definitions]
    return [SimpleNamespace(name=f["name"], description=f["description"], words=json.dumps(f)) for f in functions]


def search(query, definitions):
    return {entry.name: entry.description for entry in build_catalog(definitions) if query in entry.words}


def validate_deferred_call_args(name, arguments):
    parameters = registry.get_entry(name).schema["parameters"]
    if missing := set(parameters["required"]) - set(arguments):
        return json.dumps({"error": f"Give {missing.pop()}.", "parameters": parameters})
    return None
