"""Edits that Hermes's maintainers might make to a text, and a judge of what is sent for the edited text.

The judge imports nothing of the engine's. It cuts sentences, headings and lists for itself, as a reader would, and
follows each statement by a token that is sent in its place.
"""

import functools
import re
from typing import NamedTuple

NEW = "The next sentence applies only on Windows."
TOKEN = re.compile(r"@(\d+)@\.")
ITEM = re.compile(r" *([-*•]|\d+[.)]) ")
NO_FULL_STOPS = ("e.g.", "i.e.", "vs.", "...")


# ---- Reading a text ----


class Seen(NamedTuple):
    """A sentence, as a reader sees it."""

    words: str
    paragraph: int
    under: tuple  # the headings and lead-ins that govern it


@functools.cache
def sentences_of(line):
    sentences, start = [], 0
    for stop in re.finditer(r"[.!?] +", line):
        words = line[start : stop.end()].strip()
        if not words.endswith(NO_FULL_STOPS) and not words[:-1].isdigit():
            sentences.append(words)
            start = stop.end()
    return tuple(filter(None, [*sentences, line[start:].strip()]))


def level_of(line):
    """How many # a heading has; 0 for any other line."""
    first_word = line.strip().partition(" ")[0]
    return len(first_word) if set(first_word) == {"#"} else 0


def is_tag(line):
    return bool(re.fullmatch(r"</?[\w-]+>", line.strip()))


def inset_of(line):
    return len(line) - len(line.lstrip()) + bool(ITEM.match(line))


def governors(line, earlier_lines):
    """Look up the page for each line that governs this one: its lead-ins, its open tag, then its headings."""
    found = []
    level, inset = level_of(line) or 7, inset_of(line)
    may_be_in_tag = not level_of(line) and not is_tag(line)
    for earlier in reversed(earlier_lines):
        if level_of(earlier):
            if level_of(earlier) < level:
                found.append(earlier)
                level = level_of(earlier)
            may_be_in_tag = False
        elif is_tag(earlier):
            if may_be_in_tag and "/" not in earlier:
                found.append(earlier)
            may_be_in_tag = False
        elif may_be_in_tag and inset_of(earlier) < inset:
            found.append(earlier)
            inset = inset_of(earlier)
    return tuple(sentences_of(each)[-1] for each in reversed(found))


@functools.lru_cache(maxsize=64)
def read(text):
    seen, lines = [], []
    for number, paragraph in enumerate(paragraphs_of(text)):
        for line in paragraph.split("\n"):
            under = governors(line, lines)
            seen += [Seen(words, number, under) for words in sentences_of(line)]
            lines.append(line)
    return seen


def paragraphs_of(text):
    return [each for each in re.split(r"\n\s*\n", text.strip()) if each]


def without_mark(words):
    mark = ITEM.match(words)
    return words[mark.end() :] if mark else words


def without_numbers(heads):
    """A list may be numbered afresh, and a lead-in may state a setting."""
    return [re.sub(r"\d", "", head) for head in heads]


# ---- Judging what is sent ----


def with_tokens(ties):
    """The same ties, each statement replaced by a token that gives the tie's index. Its line breaks stay."""
    marked = list(ties)
    for index, tie in enumerate(ties):
        if tie["say"]:
            words = "".join(piece for piece in tie["say"] if isinstance(piece, str))
            before, after = re.match(r"\n*", words)[0], re.search(r"\n*\Z", words)[0]
            marked[index] = {**tie, "say": [f"{before}@{index}@.{after}"]}
    return marked


@functools.cache
def pattern_of(quote):
    return re.compile(".*".join(map(re.escape, re.split(r"\{\w+\}|\.\.\.", quote))))


class Judge:
    """For one text of Hermes's and its ties. `shorten(ties, text, tools)` is the renderer on trial."""

    def __init__(self, shorten, ties, original):
        self.shorten, self.ties, self.original = shorten, with_tokens(ties), original
        self.as_read = {each.words: each for each in read(original)}
        self.all_words = set(map(without_mark, self.as_read))
        self.usually_sent = {each.words for each in read(self.sent_for(original))}
        self.quotes_with_values = [
            pattern_of(quote) for tie in ties for quotes in tie["quotes"] for quote in quotes if "{" in quote
        ]
        self.places = {(each.words, *without_numbers(each.under)) for each in read(original)}

    def sent_for(self, text):
        return self.shorten(self.ties, text, None)

    def faults(self, edited, sent):
        """Each is a pair: what is wrong, and with which words."""
        source, arrived = read(edited), read(sent)
        yield from self.hidden(source, edited, sent)
        yield from self.misplaced_text(source, arrived)
        yield from self.misplaced_statements(source, arrived)

    def is_in_its_old_place(self, sentence):
        return (sentence.words, *without_numbers(sentence.under)) in self.places

    def hidden(self, source, edited, sent):
        paragraphs = paragraphs_of(edited)
        for at, sentence in enumerate(source):
            if self.is_in_its_old_place(sentence):
                continue
            if without_mark(sentence.words) in self.all_words:
                if sentence.words not in sent:
                    yield "a moved sentence is hidden", sentence.words
            elif any(quote.search(sentence.words) for quote in self.quotes_with_values):
                continue  # the change may be within a live value
            elif sentence.words not in sent:
                yield "a changed sentence is hidden", sentence.words
            elif paragraphs[sentence.paragraph].strip() not in sent:
                yield "a changed sentence has lost its paragraph", sentence.words
            elif any(each.words not in sent for each in source[max(0, at - 1) : at + 2]):
                yield "a changed sentence has lost a neighbour", sentence.words

    def misplaced_text(self, source, arrived):
        visible = {each.words for each in arrived}
        for sentence in arrived:
            if TOKEN.search(sentence.words):
                continue
            own_places = [own for own in source if own.words == sentence.words]
            if not any(self.may_stand(sentence.under, own, visible) for own in own_places):
                yield "text is under the wrong heading or lead-in", sentence.words

    def may_stand(self, under, own, visible):
        if own.words in self.usually_sent and self.is_in_its_old_place(own):
            # The wording keeps this sentence, and was written to do without the headings that it takes away.
            return hermes_own(under) == tuple(head for head in own.under if head in visible)
        return under == own.under

    def misplaced_statements(self, source, arrived):
        visible = {each.words for each in arrived}
        taken = [each for each in source if each.words not in visible]
        for at, sentence in enumerate(arrived):
            for token in TOKEN.finditer(sentence.words):
                quotes = self.ties[int(token[1])]["quotes"]
                heads = set(hermes_own(sentence.under))
                if at and arrived[at - 1].words.endswith(":") and not ITEM.match(sentence.words):
                    heads.add(arrived[at - 1].words)
                if token[0] != sentence.words:
                    yield "a statement runs on from an unfinished line", sentence.words
                if heads - self.usually_sent:
                    yield "a statement is under a heading or lead-in that came back", token[0]
                stands_for = [self.quoted(each, taken) for each in quotes]
                if not all(stands_for):
                    yield "a statement stands for a sentence that has moved or gone", token[0]
                elif not all(any(heads <= set(own.under) for own in each) for each in stands_for):
                    yield "a statement is under another's heading or lead-in", token[0]
                elif self.is_torn([each[0] for each in stands_for if len(each) == 1]):
                    yield "a statement merges sentences that have moved apart", token[0]

    def quoted(self, quotes, sentences):
        """Those that one of the quotes may speak of."""
        found = [each for each in sentences if any(pattern_of(quote).search(each.words) for quote in quotes)]
        return [each for each in found if each.words not in self.as_read or self.is_in_its_old_place(each)]

    def is_torn(self, merged):
        """Whether two sentences that shared a paragraph no longer do."""
        now = {}
        for sentence in merged:
            if sentence.words in self.as_read:
                now.setdefault(self.as_read[sentence.words].paragraph, set()).add(sentence.paragraph)
        return any(len(paragraphs) > 1 for paragraphs in now.values())


def hermes_own(heads):
    return tuple(head for head in heads if not TOKEN.search(head))


# ---- Edits. Each changes a list of lines in place ----


def some_line(lines, rng, wanted=str.strip):
    """The index of a line that is wanted or, if none is, of any that has words."""
    indexes = [at for at, line in enumerate(lines) if wanted(line)]
    return rng.choice(indexes or [at for at, line in enumerate(lines) if line.strip()])


def is_prose(line):
    return line.strip() and not level_of(line) and not is_tag(line)


def is_head(line):
    return level_of(line) or line.endswith(":")


def some_sentence(lines, rng):
    """A line's index, and one of its sentences without any list mark."""
    at = some_line(lines, rng, is_prose)
    return at, without_mark(rng.choice(sentences_of(lines[at])))


def put_sentence(lines, rng, words):
    at, neighbour = some_sentence(lines, rng)
    lines[at] = lines[at].replace(neighbour, rng.choice([f"{words} {neighbour}", f"{neighbour} {words}"]), 1)


def put_lines(lines, rng, *new):
    at = rng.randint(0, len(lines))
    lines[at:at] = new


def new_sentence(lines, rng):
    put_sentence(lines, rng, NEW)


def new_line(lines, rng):
    put_lines(lines, rng, rng.choice(["", "- ", "  - "]) + NEW)


def new_paragraph(lines, rng):
    put_lines(lines, rng, "", NEW, "")


def new_heading(lines, rng):
    put_lines(lines, rng, *rng.choice([[], [""]]), rng.choice(["#", "##", "###"]) + " On Windows")


def new_lead_in(lines, rng):
    lines.insert(some_line(lines, rng, ITEM.match), rng.choice(["", "\n"]) + "On Windows only:")


def reworded_sentence(lines, rng):
    at, words = some_sentence(lines, rng)
    lines[at] = lines[at].replace(words, "Seldom " + words, 1)


def reworded_head(lines, rng):
    at = some_line(lines, rng, is_head)
    lines[at] = re.sub(r"(:?)$", r" (on Windows)\1", lines[at], count=1)


def removed_head(lines, rng):
    del lines[some_line(lines, rng, is_head)]


def moved_sentence(lines, rng):
    at, words = some_sentence(lines, rng)
    rest = lines[at].replace(words + " ", "", 1) if words + " " in lines[at] else lines[at].replace(words, "", 1)
    lines[at : at + 1] = [rest.rstrip()] if re.search(r"[A-Za-z]", rest) else []
    if any(map(str.strip, lines)):
        put_sentence(lines, rng, words)


def moved_line(lines, rng):
    put_lines(lines, rng, lines.pop(some_line(lines, rng)))


def moved_paragraph(lines, rng):
    paragraphs = paragraphs_of("\n".join(lines))
    put_lines(paragraphs, rng, paragraphs.pop(some_line(paragraphs, rng)))
    lines[:] = "\n\n".join(paragraphs).split("\n")


def swapped_sentences(lines, rng):
    (first_at, first), (second_at, second) = some_sentence(lines, rng), some_sentence(lines, rng)
    lines[first_at] = lines[first_at].replace(first, "\0", 1)
    lines[second_at] = lines[second_at].replace(second, first, 1)
    lines[first_at] = lines[first_at].replace("\0", second)


def swapped_lines(lines, rng):
    wanted = rng.choice([is_prose, is_head])
    first, second = some_line(lines, rng, wanted), some_line(lines, rng, wanted)
    lines[first], lines[second] = lines[second], lines[first]


def indented_item(lines, rng):
    at = some_line(lines, rng, ITEM.match)
    lines[at] = "  " + lines[at]


def split_paragraph(lines, rng):
    at, words = some_sentence(lines, rng)
    lines[at] = lines[at].replace(words + " ", words + "\n\n", 1)


EDITS = (
    new_sentence,
    new_line,
    new_paragraph,
    new_heading,
    new_lead_in,
    reworded_sentence,
    reworded_head,
    removed_head,
    moved_sentence,
    moved_line,
    moved_paragraph,
    swapped_sentences,
    swapped_lines,
    indented_item,
    split_paragraph,
)


class Trial(NamedTuple):
    edit: str
    edited: str
    sent: str
    faults: list

    @property
    def is_shortened(self):
        return bool(TOKEN.search(self.sent))

    def __str__(self):
        return f"{self.edit}: {self.faults}\n\n{self.edited}\n\nSent:\n{self.sent}"


def bare_lead_ins(text):
    """The sentences that end in a colon and introduce no list."""
    seen = read(text)
    heads = {head for each in seen for head in each.under}
    return {each.words for each in seen if each.words.endswith(":") and each.words not in heads}


def is_likely(edited, judge):
    """It must change something, and nobody leaves a lead-in behind without its list."""
    left_behind = bare_lead_ins(edited).intersection(judge.as_read) - bare_lead_ins(judge.original)
    return edited not in ("", judge.original.strip()) and not left_behind


def trials(judges, rng, count):
    """That many edits, one at a time. Texts of many lines have the most places, and get the most edits."""
    weights = [len(judge.original) * (1 + judge.original.count("\n")) ** 0.5 for judge in judges]
    while count:
        [judge], edit = rng.choices(judges, weights), rng.choice(EDITS)
        lines = judge.original.strip().split("\n")
        edit(lines, rng)
        edited = "\n".join(lines).strip()
        if is_likely(edited, judge):
            sent = judge.sent_for(edited)
            yield Trial(edit.__name__, edited, sent, list(judge.faults(edited, sent)))
            count -= 1
