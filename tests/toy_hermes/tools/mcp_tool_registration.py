import json

from hermes_cli.config import home, load_config

from tools.registry import registry


def _register_from_cache_sync(name, config, entry):
    for tool in entry["tools"]:
        registry.add(f"mcp__{name}__{tool['name']}", tool["description"])


def start_servers():
    cache = home() / "cache/mcp_schema_cache.json"
    for name, entry in json.loads(cache.read_text("utf-8") if cache.exists() else "{}").items():
        if name in load_config().get("mcp_servers", {}):
            _register_from_cache_sync(name, {}, entry)
