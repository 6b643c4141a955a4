import importlib.util
import sys
from types import SimpleNamespace

from tools.registry import registry

from hermes_cli.config import home, load_config

commands, loaded = {}, []


def load(name, **context):
    spec = importlib.util.spec_from_file_location(f"plugin_{name}", home() / "plugins" / name / "__init__.py")
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.register(SimpleNamespace(**context))


def discover_plugins():
    for name in load_config().get("plugins", {}).get("enabled", []):
        try:
            load(name, register_tool=registry.add, register_command=lambda name, run, _: commands.update({name: run}))
            loaded.append({"name": name, "enabled": True})
        except Exception as error:
            loaded.append({"name": name, "enabled": False, "error": str(error)})


def get_plugin_manager():
    return SimpleNamespace(list_plugins=lambda: loaded)
