"""Drafts of a few texts, with no Hermes."""

from pathlib import Path
from types import SimpleNamespace

from support import lean

HOME = Path("/srv/zebedee/hermes")


def draft_of(marks=(), **originals):
    """Each argument is a tool's description. With `marks=["required"]`, none may end up empty."""
    hermes, texts = SimpleNamespace(home=HOME, profile=HOME), []
    for name, original in originals.items():
        keys, sentences = ("tool_descriptions", name), lean._split_sentences(original)
        text = lean.OpenText(keys, original, [], sentences, {}, {}, list(marks), False, True, set())
        lean._note_open_sentences(text, hermes, is_english=bool(lean.ENGLISH.search(original)))
        texts.append(text)
    return lean._blank_draft(texts, hermes)


def sent_after(draft):
    """Each tool's description, once this draft is applied."""
    sent = {text.name: text.original for text in draft.texts}
    for text, ties in lean._drafted_ties(draft):
        sent[text.name] = lean._shorten(lean._ties_of(ties), text.original, None)
    return sent
