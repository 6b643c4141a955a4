"""block_cost.py: in the interpreter of an unpatched Hermes, print the seconds that the shipped blocks add to a start.

That is the time to load them, plus what their wrappers add to the first tool list and the first prompt.
"""

import gc
import marshal
import re
import sys
import time

from support import SHIPPED, lean


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def build_request():
    toolsets = {"enabled_toolsets": agent.enabled_toolsets, "disabled_toolsets": agent.disabled_toolsets}
    return sys.modules["model_tools"].get_tool_definitions(quiet_mode=True, **toolsets), agent._build_system_prompt()


def load_blocks():
    for module, bytecode in blocks.items():
        exec(marshal.loads(bytecode), vars(sys.modules[module]))


def redo_imports():
    """In a real start the blocks run first, so `from module import name` gets their values."""
    for module in blocks:
        for _, key, old, new in sys.modules[module]._hermes_lean.journal:
            lean._rebind(key, old, new)


__import__("run_agent")
agent, config = lean._build_agent(skip_memory=False), lean.load_config([SHIPPED])
blocks = {
    name[:-3].replace("/", "."): marshal.dumps(
        compile(lean._render_block(block, config), name, "exec", dont_inherit=True)
    )
    for name, block in lean.BLOCKS.items()
}
own_request = build_request()
gc.disable()  # one full collection of Hermes's heap would outweigh the blocks
re.purge()  # validating the config has compiled its patterns
build_request()
without = seconds(build_request)
loading = seconds(load_blocks)
redo_imports()
added = loading + seconds(build_request) - without
assert len(str(build_request())) < len(str(own_request)) / 2, "the blocks had no effect"
print(added)
