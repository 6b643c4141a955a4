"""Check the shipped wording against real Hermes installs, and record the sentences that it stands for.

    python .ci/record_wording.py HOME [HOME ...]            write the records, and lay the wording files out
    python .ci/record_wording.py --check HOME [HOME ...]    write nothing; fail if that would change a file
    python .ci/record_wording.py --texts CACHE --draft FILE [--show NAME]    while you write wording

Give one HOME for each release. A record says that a statement was read against a sentence of Hermes's,
so read the new pairs that a run prints before you commit it.
"""

from __future__ import annotations

import argparse
import itertools
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(PROJECT), str(PROJECT / ".ci")]

import hermes_texts  # noqa: E402
from wording_checks import (  # noqa: E402
    Corpus,
    EntryCheck,
    check_wording,
    fault_lines,
    form_faults,
    open_ties,
    parameters_left_alone,
    texts_of,
)
from wording_files import (  # noqa: E402
    RECORDS_FILE,
    WORDING_FILES,
    RecorderError,
    Records,
    WrittenTie,
    entries_of,
    in_order,
    laid_out,
    load_records,
    one_line,
    read_json,
    records_text,
    spans,
)

import apply_compact as lean  # noqa: E402


def note_releases(checked: EntryCheck, corpus: Corpus) -> None:
    """End each tie that serves only some releases with an "_in" note."""
    for position, tie in enumerate(checked.ties):
        tie.pop("_in", None)
        if checked.releases_of(position) != set(corpus):
            tie["_in"] = spans(checked.releases_of(position), corpus)


def new_pair_lines(checks: Iterable[EntryCheck], known: Records, corpus: Corpus) -> Iterator[str]:
    """Each statement that has a new record, under the sentences that it now stands for."""
    for checked in checks:
        sentences: dict[str, list[str]] = {}
        for row, releases in checked.records.items():
            if row not in known:
                line = f"  Hermes ({spans(releases, corpus)}): {checked.taken[row].sentence}"
                sentences.setdefault(checked.statements[row], []).append(line)
        if sentences:
            yield checked.entry
        for statement, lines in sentences.items():
            yield from lines
            yield f"    => {statement}"


def record(project: Path, corpus: Corpus, *, check: bool = False, fresh: bool = False) -> list[str]:
    """Write the records and the wording files. Returns the faults; with any, nothing was written."""
    recorded_releases, known = load_records(project / RECORDS_FILE)
    releases = set(corpus) if fresh else set(corpus) | recorded_releases
    absent = in_order(releases - set(corpus))
    if absent and not check:
        raise RecorderError(f"The records also cover {', '.join(absent)}. Give a HOME for each, or use --fresh.")

    wordings = {name: read_json(project / name) for name in WORDING_FILES}
    checks = []
    for wording in wordings.values():
        checks += check_wording(wording, corpus, every_release=not absent)
    if faults := list(fault_lines(checks, corpus)):
        return faults

    records = {} if fresh else dict(known)  # users' copies of earlier wording rely on the old rows
    left_alone = parameters_left_alone(wordings[WORDING_FILES[0]], corpus)
    for found in (left_alone, *(checked.records for checked in checks)):
        for row, its_releases in found.items():
            records[row] = records.get(row, set()) | its_releases
    if not absent:
        for checked in checks:
            note_releases(checked, corpus)
    for line in new_pair_lines(checks, known, corpus):
        print(line)

    files = {name: laid_out(wording) + "\n" for name, wording in wordings.items()}
    files[RECORDS_FILE] = records_text(releases, records)
    faults = []
    for name, text in files.items():
        path = project / name
        if path.exists() and path.read_text(encoding="utf-8") == text:
            continue
        if check:
            faults.append(f"{name} is not what .ci/record_wording.py would write")
        else:
            path.write_bytes(text.encode("utf-8"))
            print(f"Wrote {name}.")
    if absent:
        print(f'Not checked: {", ".join(absent)}, the "_in" notes, and wording that serves no release.')
    return faults


def shown_entries(name: str, corpus: Corpus) -> list[str]:
    """The entries that --show NAME means. A tool comes with its parameters."""
    bare = name.rpartition(" ")[2]
    entries = {entry for texts in corpus.values() for entry in texts}
    chosen = [entry for entry in entries if f"{entry.partition(' ')[2]}.".startswith(f"{bare}.")]
    if not chosen:
        raise RecorderError(f"No release has a tool, parameter, prompt constant or rewrite named {name}.")
    return sorted(chosen, key=lambda entry: entry.partition(" ")[2])


def show_lines(entry: str, ties: list[WrittenTie], corpus: Corpus) -> Iterator[str]:
    """Each text of an entry, and what we make of it. A sentence is spelled out once, then given by its number."""
    parsed = [] if any(itertools.chain(*map(form_faults, ties))) else open_ties(ties)
    numbers: dict[str, int] = {}
    results: dict[str, int] = {}
    yield f"== {entry}"
    for count, (text, releases) in enumerate(texts_of(entry, corpus).items(), 1):
        sentences = [sentence.text for sentence in lean._split_sentences(text)]
        new = [sentence for sentence in dict.fromkeys(sentences) if sentence not in numbers]
        for sentence in new:
            numbers[sentence] = len(numbers) + 1
        order = "" if new == sentences else ": sentences " + " ".join(str(numbers[each]) for each in sentences)
        yield f"-- text {count} ({spans(releases, corpus)}){order}"
        for sentence in new:
            yield f"{numbers[sentence]:4} {sentence}"
        if parsed:
            result = lean._shorten(parsed, text, None)
            first = results.setdefault(result, count)
            ours = one_line(result) if first == count else f"as for text {first}"
            yield f"  => {len(text)} to {len(result)} characters: {ours}"


def try_draft(path: Path, corpus: Corpus, show: Sequence[str]) -> list[str]:
    """The faults of one wording file; with names to show, only theirs."""
    wording = read_json(path)
    checks = check_wording(wording, corpus)
    shown = [entry for name in show for entry in shown_entries(name, corpus)]
    for entry in shown:
        print(*show_lines(entry, entries_of(wording).get(entry, []), corpus), sep="\n")
    return list(fault_lines((each for each in checks if each.entry in shown or not show), corpus))


def load_corpus(homes: Sequence[Path], cache: Path | None) -> Corpus:
    """The cached texts, and those of each home whose release the cache lacks."""
    corpus: Corpus = read_json(cache) if cache and (cache.exists() or not homes) else {}
    for home in homes:
        release = hermes_texts.release_of(home)
        if release not in corpus:
            corpus[release] = hermes_texts.gather(home)
            if cache:
                cache.write_text(json.dumps(corpus, ensure_ascii=False, indent=1), encoding="utf-8")
    return corpus


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("homes", metavar="HOME", nargs="*", type=Path, help="a folder with hermes-agent/ and its venv/ in it")
    add("--check", action="store_true", help="write nothing; this also works with only some of the releases")
    add("--fresh", action="store_true", help="drop the records that the present wording does not use")
    add("--texts", metavar="CACHE", type=Path, help="keep Hermes's texts in this file; never commit it")
    add("--draft", metavar="FILE", type=Path, help="check only this wording file, and write nothing")
    add("--show", metavar="NAME", action="append", default=[], help="with --draft: print its texts and our results")
    args = parser.parse_args(argv)
    if not args.homes and not args.texts:
        parser.error("give a HOME for each release, or --texts")
    if args.show and not args.draft:
        parser.error("--show needs --draft")
    return args


def main(argv: Sequence[str] | None = None) -> int:
    args = parse(argv)
    try:
        corpus = load_corpus(args.homes, args.texts)
        if args.draft:
            faults = try_draft(args.draft, corpus, args.show)
        else:
            faults = record(PROJECT, corpus, check=args.check, fresh=args.fresh)
    except (RecorderError, hermes_texts.GatherError) as error:
        print(error, file=sys.stderr)
        return 2
    for fault in faults:
        print(f"FAULT {fault}")
    print(f"Faults: {len(faults)}. Nothing was written." if faults else f"No faults on {', '.join(in_order(corpus))}.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
