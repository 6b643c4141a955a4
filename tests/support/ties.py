"""For the tests of tied wording: ties for the toy's terminal, and what ties make of a text."""

from support import lean

TERMINAL = [
    {"for": "Runs one command in a shell and waits for it.", "say": "Run it."},
    {"for": "The folder stays the same between calls.", "say": "cwd persists."},
]


def shortened(ties, text, tools=None):
    return lean._shorten(lean._put_on_record(lean._ties_of(ties), []), text, tools)
