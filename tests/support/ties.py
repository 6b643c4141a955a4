"""For the tests of wording: ties for the toy's terminal, and what ties make of a text."""

from support import lean

TERMINAL = [
    {"for": "Runs one command in a shell and waits for it.", "say": "Run it."},
    {"for": "The folder stays the same between calls.", "say": "cwd persists."},
]
RULE = "Never run git push without asking me."


def shortened(ties, text, tools=None):
    return lean._shorten(lean._put_on_record(lean._ties_of(ties), []), text, tools)


def records_of(ties, text, spreads=()):
    """As if these ties, which quote each sentence in full, were shipped and had been read against this text."""
    records = []
    for sentence in lean._split_sentences(text):
        [tie] = [tie for tie in ties if [sentence.text] in tie["quotes"]]
        fingerprint = lean._in_place(lean._fingerprint(sentence.text), sentence)
        records.append(lean.Record(sentence.text, lean._statement_key(tie), fingerprint, "0.1"))
        if sentence.text in spreads:
            records.append(records[-1]._replace(fingerprint=spreads[sentence.text]))
    return records
