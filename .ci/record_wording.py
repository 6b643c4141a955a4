"""Check the shipped wording against real Hermes installs, and record the sentences that it stands for.

    python .ci/record_wording.py HOME [HOME ...]            write the records, and lay the wording files out
    python .ci/record_wording.py --check HOME [HOME ...]    write nothing; fail if that would change a file
    python .ci/record_wording.py --show NAME HOME           print Hermes's sentences and our result; write nothing

Give a HOME for each release that you have; one is enough. The other releases keep their records, and there an edited
statement stands for the same sentences as before. A record says that a statement was read against a sentence of
Hermes's, so read the new pairs that a run prints before you commit it.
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
import wording_checks as checking  # noqa: E402
import wording_files as files  # noqa: E402
from wording_checks import Corpus, EntryCheck  # noqa: E402
from wording_files import OnRecord, RecorderError, Records, WrittenTie, in_order, one_line, spans  # noqa: E402

import apply_compact as lean  # noqa: E402


def note_releases(checked: EntryCheck, releases: set[str]) -> None:
    """End each tie that serves only some releases with an "_in" note."""
    for position, tie in enumerate(checked.ties):
        tie.pop("_in", None)
        if checked.releases_of(position) != releases:
            tie["_in"] = spans(checked.releases_of(position), releases)


def new_pair_lines(checks: Iterable[EntryCheck], known: Records, all_releases: set[str]) -> Iterator[str]:
    """Each statement that has a new record, under the sentences that it now stands for."""
    for checked in checks:
        sentences: dict[str, list[str]] = {}
        for row, releases in {**checked.carried, **checked.records}.items():
            if row not in known:
                taken = checked.taken.get(row)
                sentence = (
                    taken.sentence if taken else f"not at hand; as before, the sentence with {one_line(row.quote)}"
                )
                line = f"  Hermes ({spans(releases, all_releases)}): {sentence}"
                sentences.setdefault(checked.statements[row], []).append(line)
        if sentences:
            yield checked.entry
        for statement, lines in sentences.items():
            yield from lines
            yield f"    => {statement}"


def write_files(project: Path, texts: dict[str, str], *, check: bool) -> list[str]:
    """With `check`, a file that would change is a fault."""
    faults = []
    for name, text in texts.items():
        path = project / name
        if path.exists() and path.read_text(encoding="utf-8") == text:
            continue
        if check:
            faults.append(f"{name} is not what .ci/record_wording.py would write")
        else:
            path.write_bytes(text.encode("utf-8"))
            print(f"Wrote {name}.")
    return faults


def record(project: Path, corpus: Corpus, on_record: OnRecord, *, check: bool) -> list[str]:
    """Write the records and the wording files. Returns the faults; with any, nothing was written."""
    wordings = {name: files.read_json(project / name) for name in files.WORDING_FILES}
    checks = [each for wording in wordings.values() for each in checking.check_wording(wording, corpus, on_record)]
    if faults := list(checking.fault_lines(checks, corpus)):
        return faults

    releases = on_record.releases | corpus.keys()
    found = [checking.parameters_left_alone(wordings[files.WORDING_FILES[0]], corpus)]
    for checked in checks:
        found += [checked.records, checked.carried]
        note_releases(checked, releases)
    records = dict(on_record.rows)  # users' copies of earlier wording rely on the old rows
    for row, its_releases in itertools.chain(*(each.items() for each in found)):
        records[row] = records.get(row, set()) | its_releases
    for line in new_pair_lines(checks, on_record.rows, releases):
        print(line)

    texts = {name: files.laid_out(wording) + "\n" for name, wording in wordings.items()}
    texts[files.RECORDS_FILE] = files.records_text(releases, records)
    return write_files(project, texts, check=check)


def shown_entries(name: str, corpus: Corpus) -> list[str]:
    """The entries that --show NAME means. A tool comes with its parameters."""
    bare = name.rpartition(" ")[2]
    entries = {entry for texts in corpus.values() for entry in texts}
    chosen = [entry for entry in entries if f"{entry.partition(' ')[2]}.".startswith(f"{bare}.")]
    if not chosen:
        raise RecorderError(f"No release at hand has a tool, parameter, prompt constant or rewrite named {name}.")
    return sorted(chosen, key=lambda entry: entry.partition(" ")[2])


def show_lines(entry: str, ties: list[WrittenTie], corpus: Corpus) -> Iterator[str]:
    """Each text of an entry, and what we make of it. A sentence is spelled out once, then given by its number."""
    parsed = [] if any(itertools.chain(*map(checking.form_faults, ties))) else checking.open_ties(ties)
    numbers: dict[str, int] = {}
    results: dict[str, int] = {}
    yield f"== {entry}"
    for count, (text, releases) in enumerate(checking.texts_of(entry, corpus).items(), 1):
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


def try_draft(path: Path, corpus: Corpus, on_record: OnRecord, show: Sequence[str]) -> list[str]:
    """The faults of one wording file; with names to show, only theirs."""
    wording = files.read_json(path)
    checks = checking.check_wording(wording, corpus, on_record)
    shown = [entry for name in show for entry in shown_entries(name, corpus)]
    for entry in shown:
        print(*show_lines(entry, files.entries_of(wording).get(entry, []), corpus), sep="\n")
    return list(checking.fault_lines((each for each in checks if each.entry in shown or not show), corpus))


def load_corpus(homes: Sequence[Path], cache: Path | None) -> Corpus:
    """The cached texts, and those of each home whose release the cache lacks."""
    corpus: Corpus = files.read_json(cache) if cache and (cache.exists() or not homes) else {}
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
    add("--check", action="store_true", help="write nothing, and fail if a file would change")
    add("--fresh", action="store_true", help="start the records anew, which breaks users' copies of old wording")
    add("--texts", metavar="CACHE", type=Path, help="keep Hermes's texts in this file; never commit it")
    add("--draft", metavar="FILE", type=Path, help="check only this wording file, and write nothing")
    add(
        "--show", metavar="NAME", action="append", default=[], help="print its texts and our results, and write nothing"
    )
    args = parser.parse_args(argv)
    if not args.homes and not args.texts:
        parser.error("give the HOME of at least one release, or --texts")
    return args


def main(argv: Sequence[str] | None = None) -> int:
    args = parse(argv)
    try:
        corpus = load_corpus(args.homes, args.texts)
        on_record = OnRecord(set(), {}) if args.fresh else files.load_records(PROJECT / files.RECORDS_FILE)
        if args.draft or args.show:
            faults = try_draft(args.draft or PROJECT / files.WORDING_FILES[0], corpus, on_record, args.show)
        else:
            faults = record(PROJECT, corpus, on_record, check=args.check)
    except (RecorderError, hermes_texts.GatherError) as error:
        print(error, file=sys.stderr)
        return 2
    if absent := in_order(on_record.releases - corpus.keys()):
        print(f"Not at hand, so not checked: {', '.join(absent)}. Their records stay.")
    for fault in faults:
        print(f"FAULT {fault}")
    print(f"Faults: {len(faults)}. Nothing was written." if faults else f"No faults on {', '.join(in_order(corpus))}.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
