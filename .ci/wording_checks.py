"""Find the faults of tied wording, and the sentences of Hermes's that it stands for. For record_wording.py."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import hermes_texts
from wording_files import (
    OnRecord,
    Records,
    Row,
    WrittenTie,
    as_list,
    entries_of,
    in_order,
    is_in_spans,
    one_line,
    spans,
)

import apply_compact as lean

LONGEST_QUOTE = 60
VALUE = re.compile(r"\{(\w+)\}")

Corpus = dict[str, hermes_texts.Texts]  # by release


# ---- The wording, by itself ----


def is_quotes(value: Any) -> bool:
    return bool(value) and all(isinstance(quote, str) and quote.strip() for quote in as_list(value))


def is_piece(piece: Any) -> bool:
    if not isinstance(piece, dict):
        return isinstance(piece, str)
    has_keys = set(piece) == {"say", "if_tool"}
    return has_keys and isinstance(piece["if_tool"], str) and all(map(is_piece, as_list(piece["say"])))


def is_tie(tie: Any) -> bool:
    keys = {key for key in tie if not key.startswith("_")} if isinstance(tie, dict) else set()
    if keys == {"for", "say"}:
        has_quotes = bool(tie["for"]) and all(map(is_quotes, as_list(tie["for"])))
        return has_quotes and all(map(is_piece, as_list(tie["say"])))
    return keys in ({"drop"}, {"keep"}) and is_quotes(tie[keys.pop()])


def form_faults(tie: Any) -> Iterator[str]:
    """What is wrong with a tie, whatever Hermes says."""
    if not is_tie(tie):
        yield f'a tie is "for" with "say", or "drop", or "keep": {one_line(tie)}'
        return
    for parsed in lean._ties_of([tie]):
        for quote in itertools.chain(*parsed["quotes"]):
            names = VALUE.findall(quote)
            if len(quote) > LONGEST_QUOTE:
                yield f"a quote is over {LONGEST_QUOTE} characters: {one_line(quote)}"
            if len(names) > len(set(names)) or not all(name.isidentifier() for name in names):
                yield f"each value of a quote needs a name of its own: {one_line(quote)}"
        if "say" in tie:
            yield from value_faults(parsed["quotes"], one_line(tie["say"]))


def value_faults(items: list[list[str]], say: str) -> Iterator[str]:
    used = set(VALUE.findall(say))
    given: set[str] = set()  # whichever of an item's alternatives is found
    for alternatives in items:
        given |= set.intersection(*(set(VALUE.findall(quote)) for quote in alternatives))
        for quote in alternatives:
            for name in sorted(set(VALUE.findall(quote)) - used):
                yield f'"say" does not use {{{name}}} of {one_line(quote)}'
    for name in sorted(used - given):
        yield f"no quote gives {{{name}}} (or not each alternative does), for {say}"


# ---- The wording, against Hermes's texts ----


class AnyFingerprint(list[str]):
    """Stands in for a tie's records: the recorder lets a quote take whichever sentence it finds."""

    def __contains__(self, fingerprint: object) -> bool:
        return True


def open_ties(ties: list[WrittenTie]) -> list[lean.Tie]:
    return [{**parsed, "read": AnyFingerprint()} for parsed in lean._ties_of(ties)]


def texts_of(entry: str, corpus: Corpus) -> dict[str, set[str]]:
    """An entry's distinct texts, each with the releases that send it."""
    texts: dict[str, set[str]] = {}
    for release in in_order(corpus):
        for text in corpus[release].get(entry, []):
            texts.setdefault(text, set()).add(release)
    return texts


def statement_of(tie: WrittenTie) -> str:
    if "say" in tie:
        return one_line(tie["say"])
    return "kept" if "keep" in tie else "dropped"


class Taken(NamedTuple):
    """A sentence that a quote took."""

    quote: str
    sentence: str
    found: lean.Quoted
    fingerprint: str  # with that of its place

    def without_values(self) -> str:
        sentence = self.sentence
        for value in sorted(self.found.values.values(), key=len, reverse=True):
            sentence = sentence.replace(value, "{}", 1)
        return sentence


def taken_by(alternatives: list[str], match: lean.TieMatch, sentences: list[lean.Sentence]) -> Iterator[Taken]:
    """The sentences of a match that one item of its tie took."""
    for sentence in (sentences[position] for position in dict.fromkeys(match.positions)):
        for quote in alternatives:
            found = lean._find_quote(quote, sentence.text)
            if found and found.values.items() <= match.values.items():
                yield Taken(quote, sentence.text, found, lean._in_place(found.fingerprint, sentence))
                break


def numbers_in(text: str) -> list[str]:
    return re.findall(r"\d+(?:\.\d+)*", lean._without_digit_groups(text))


def lacking_limits(source: str, statement: str) -> list[str]:
    """The negations, limits and numbers that a statement lacks. One word of a kind may stand for another."""
    lost = []
    for pattern in lean.LIMITS.values():
        words = re.findall(pattern, source, re.IGNORECASE)
        if words and not re.search(pattern, statement, re.IGNORECASE):
            lost.append(words[0])
    kept_numbers = numbers_in(statement)
    return lost + [number for number in numbers_in(source) if number not in kept_numbers]


def limits_lost(match: lean.TieMatch, sentences: list[lean.Sentence]) -> Iterator[tuple[list[str], str]]:
    """Each sentence of a match whose negation, "only", "unless" or number the statement lacks, after those words."""
    if match.tie["say"] is None:
        return
    statement = lean._fill(lean._compose(["", *match.tie["say"]], "", None), match.values)
    for position in match.positions:
        sentence = lean._without_list_mark(sentences[position].text)
        if lost := lacking_limits(sentence, statement):
            yield list(dict.fromkeys(lost)), sentence


def rows_for(quotes: list[str], statement_key: str, known: Records) -> Records:
    """The rows of these quotes with this statement. One that is not on record takes over those of the others."""
    found: Records = {}
    for quote in quotes:
        rows = [row for row in known if row.quote == quote]
        for row in [row for row in rows if row.statement_key == statement_key] or rows:
            found.setdefault(row._replace(statement_key=statement_key), set()).update(known[row])
    return found


@dataclass
class EntryCheck:
    """One entry, run over all its texts."""

    entry: str
    ties: list[WrittenTie]
    faults: dict[str, set[str]] = field(default_factory=dict)  # each with the releases that show it
    records: Records = field(default_factory=dict)
    carried: Records = field(default_factory=dict)  # for releases that are not at hand
    taken: dict[Row, Taken] = field(default_factory=dict)
    statements: dict[Row, str] = field(default_factory=dict)
    served: dict[tuple[int, str], set[str]] = field(default_factory=dict)  # (a tie's position, a quote): releases
    saves: bool = False

    def fault(self, problem: str, releases: Iterable[str] = ()) -> None:
        self.faults.setdefault(problem, set()).update(releases)

    def releases_of(self, position: int) -> set[str]:
        return {release for (at, _), releases in self.served.items() if at == position for release in releases}

    def check_text(self, text: str, releases: set[str]) -> None:
        parsed = [(position, each) for position, tie in enumerate(self.ties) for each in open_ties([tie])]
        sentences = lean._split_sentences(text)
        matches = lean._match_ties([each for _, each in parsed], sentences)
        for at, sentence in enumerate(sentences):
            if at not in matches:
                self.fault(f"nothing accounts for: {sentence.text}", releases)
        for position, each in parsed:
            match = next((match for match in matches.values() if match.tie is each), None)
            if match:
                self.check_match(position, match, sentences, releases)
                self.check_limits(self.ties[position], match, sentences, releases)
        self.judge_result(text, lean._shorten([each for _, each in parsed], text, None), releases)

    def check_match(
        self, position: int, match: lean.TieMatch, sentences: list[lean.Sentence], releases: set[str]
    ) -> None:
        tie = self.ties[position]
        quote_of: dict[str, str] = {}
        for alternatives in match.tie["quotes"]:
            takings = list(taken_by(alternatives, match, sentences))
            if "for" in tie and len(takings) > 1:
                found = " | ".join(taken.sentence for taken in takings)
                self.fault(f"{one_line(alternatives)} finds more than one sentence: {found}", releases)
            for taken in takings:
                if taken.sentence in quote_of:
                    both = one_line([quote_of[taken.sentence], taken.quote])
                    self.fault(f"two quotes of one tie, {both}, find the same sentence: {taken.sentence}", releases)
                quote_of[taken.sentence] = taken.quote
                row = Row(self.entry, taken.quote, lean._statement_key(match.tie), taken.fingerprint)
                self.records.setdefault(row, set()).update(releases)
                self.served.setdefault((position, taken.quote), set()).update(releases)
                self.taken[row] = taken
                self.statements[row] = statement_of(tie)
        if spread := lean._spread(match, dict(enumerate(sentences))):
            row = row._replace(fingerprint=spread)
            self.records.setdefault(row, set()).update(releases)
            self.taken[row] = taken._replace(sentence=f"(merged over {spread})")
            self.statements[row] = statement_of(tie)

    def check_limits(
        self, tie: WrittenTie, match: lean.TieMatch, sentences: list[lean.Sentence], releases: set[str]
    ) -> None:
        if str(tie.get("_why") or "").strip():
            return
        for lost, sentence in limits_lost(match, sentences):
            remedy = 'keep that, or say in a "_why" where the rule still stands'
            self.fault(f"{statement_of(tie)} loses {one_line(lost)} ({remedy}) of: {sentence}", releases)

    def judge_result(self, text: str, result: str, releases: set[str]) -> None:
        if not result.strip() and self.entry.startswith("tool "):
            self.fault("the result is empty, and one provider rejects a tool with no description", releases)
        elif len(result) < len(text):
            self.saves = True
        elif result != text:
            self.fault(f"the result is not shorter ({len(result)} characters for {len(text)}): {result}", releases)

    def find_live_values(self) -> None:
        """A path or a number that differs between two installs of one release has to be a {value}."""
        alike: dict[tuple[str, str, str], set[str]] = {}  # the fingerprints of sentences that differ only in numbers
        for row, taken in self.taken.items():
            fixed = taken.without_values()
            if hermes_texts.MADE_UP in fixed:
                problem = f"{one_line(row.quote)} needs a {{value}} for the path in: {taken.sentence}"
                self.fault(problem, self.records[row])
            for release in self.records[row]:
                alike.setdefault((release, row.quote, re.sub(r"\d+", "N", fixed)), set()).add(taken.found.fingerprint)
        for (release, quote, shape), fingerprints in alike.items():
            if len(fingerprints) > 1:
                self.fault(f"{one_line(quote)} needs a {{value}} for a number that varies in: {shape}", [release])

    def carry_over(self, known: Records, absent: set[str]) -> None:
        """In a release that is not at hand, a tie goes on standing for the sentences that its quotes are on record for.

        Without rows of its own there, an edited statement would be sent only in the releases at hand.
        """
        for position, tie in enumerate(self.ties):
            noted = {release for release in absent if is_in_spans(release, tie.get("_in", release))}
            for parsed in lean._ties_of([tie]):
                items = [
                    rows_for(alternatives, lean._statement_key(parsed), known) for alternatives in parsed["quotes"]
                ]
                served = noted.intersection(*(set().union(*rows.values()) for rows in items))
                for row, releases in itertools.chain(*(rows.items() for rows in items)):
                    if releases & served:
                        self.carried[row] = releases & served
                        self.served.setdefault((position, row.quote), set()).update(releases & served)
                        self.statements[row] = statement_of(tie)

    def find_dead_ties(self) -> None:
        for position, tie in enumerate(self.ties):
            if not self.releases_of(position):
                self.fault(f"this tie serves no release: {one_line(tie)}")
                continue
            for parsed in lean._ties_of([tie]):
                for quote in itertools.chain(*parsed["quotes"]):
                    if (position, quote) not in self.served:
                        self.fault(f"this quote serves no release: {one_line(quote)}")

    def find_idle_wording(self, corpus: Corpus) -> None:
        """The records cannot tell this, so it needs the texts of every release."""
        for tool in re.findall(r'"if_tool": "([^"]*)"', one_line(self.ties)):
            if not texts_of(f"tool {tool}", corpus):
                self.fault(f'"if_tool" names {tool}, which no release has')
        if not self.saves and not self.faults:
            self.fault("the result is not shorter in any release: leave the entry out")


def check_entry(entry: str, ties: list[WrittenTie], corpus: Corpus, on_record: OnRecord) -> EntryCheck:
    checked = EntryCheck(entry, ties)
    for problem in itertools.chain(*map(form_faults, ties)):
        checked.fault(problem)
    if checked.faults:
        return checked
    texts = texts_of(entry, corpus)
    for text, releases in texts.items():
        checked.check_text(text, releases)
    checked.find_live_values()
    absent = on_record.releases - corpus.keys()
    checked.carry_over({row: releases for row, releases in on_record.rows.items() if row.entry == entry}, absent)
    if not texts and not checked.served:
        checked.fault("this entry serves no release")
        return checked
    checked.find_dead_ties()
    if not absent:
        checked.find_idle_wording(corpus)
    return checked


def check_wording(wording: dict[str, Any], corpus: Corpus, on_record: OnRecord) -> list[EntryCheck]:
    return [check_entry(entry, ties, corpus, on_record) for entry, ties in entries_of(wording).items()]


def parameters_left_alone(wording: dict[str, Any], corpus: Corpus) -> Records:
    """A row with only a name for each that a worded tool has, so that the engine can tell those that come later."""
    entries = entries_of(wording)
    records: Records = {}
    for release, texts in corpus.items():
        for entry in texts.keys() - entries.keys():
            kind, name = entry.split(" ", 1)
            if kind == "parameter" and f"tool {name.partition('.')[0]}" in entries and any(texts[entry]):
                records.setdefault(Row(entry, "", "", ""), set()).add(release)
    return records


def fault_lines(checks: Iterable[EntryCheck], corpus: Corpus) -> Iterator[str]:
    for checked in checks:
        for problem, releases in checked.faults.items():
            where = f" ({spans(releases, corpus)})" if releases else ""
            yield f"{checked.entry}{where}: {problem}"
