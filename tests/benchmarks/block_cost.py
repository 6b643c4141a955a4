"""block_cost.py blocks|plugin: in the interpreter of an unpatched Hermes, print the seconds that we add to a start.

That is the time to load the shipped blocks or plugin from bytecode, plus what they add to the first prompt and to
two tool lists: the banner's and the agent's.
"""

import gc
import marshal
import re
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from support import SHIPPED, lean


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def bytecode(source):
    return marshal.dumps(compile(source, "generated", "exec", dont_inherit=True))


def build_request():
    toolsets = {"enabled_toolsets": agent.enabled_toolsets, "disabled_toolsets": agent.disabled_toolsets}
    for _ in range(2):
        agent.tools = sys.modules["model_tools"].get_tool_definitions(quiet_mode=True, **toolsets)
    return agent.tools, agent._build_system_prompt()


def load_blocks():
    for module, code in blocks.items():
        exec(marshal.loads(code), vars(sys.modules[module]))


def load_plugin():
    namespace = {"__file__": f"{folder.name}/__init__.py"}
    exec(marshal.loads(plugin), namespace)
    namespace["register"](SimpleNamespace(register_command=lambda *_: None))


__import__("run_agent")
folder = tempfile.TemporaryDirectory()
agent, settings = lean._build_agent(skip_memory=False), lean._config_of([SHIPPED], {}).settings
blocks = {name[:-3].replace("/", "."): bytecode(lean._render_block(name, settings)) for name in lean.BLOCKS}
plugin = bytecode(lean._render_plugin(settings))
own_request = build_request()
gc.disable()  # one full collection of Hermes's heap would outweigh our code
re.purge()  # this process has compiled our patterns already
build_request()
without = seconds(build_request)
loading = seconds(load_plugin if sys.argv[1] == "plugin" else load_blocks)
for patcher in lean._patchers():  # in a real start, blocks run before `from module import name`
    lean._rebind(patcher.journal)
added = loading + seconds(build_request) - without
assert len(str(build_request())) < len(str(own_request)) / 2, "the wording had no effect"
print(added)
