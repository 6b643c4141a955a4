"""The shipped wording on text that it was not read against: that text is sent, and keeps its place."""

import json
import os
import random
import re
import shutil
import sys

import real
from facts import prose
from support import PROJECT, SCRIPT, SHIPPED, SLIM, edit, lean, run, write

TRIALS = 600 * int(os.environ.get("HERMES_LEAN_TEST_ROUNDS", "1"))
NEW = "The next sentence applies only on Windows."
SENTENCE_GAP = r"(?<=[^.\d][.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!vs\.) +|\s*\n\s*"


def with_new_sentence(text, rng):
    """NEW at a random place: at either end, within a line, or as a line, a list item or a paragraph of its own."""
    text = text.strip()
    gaps = list(re.finditer(SENTENCE_GAP, text))
    gap = rng.choice([*gaps, "start", "end"])
    if gap == "start":
        return NEW + rng.choice([" ", "\n", "\n\n"]) + text
    at = len(text) if gap == "end" else gap.start()
    new_line = "\n" + re.match(" *", text[:at].rpartition("\n")[2])[0]
    forms = [" ", new_line, f"{new_line}- ", f"\n{new_line}"] if gap == "end" or "\n" in gap[0] else [" "]
    return text[:at] + rng.choice(forms) + NEW + text[at:]


def depth_of(line):
    return len(re.match(r" *(?:[-*](?= )|\d(?=\d*[.)] ))?", line)[0])


def place_of(sentence, text):
    """What a reader sees around a sentence. The engine's parser has no part in this."""
    before, found, after = text.partition(sentence)
    return {
        "is sent": bool(found),
        "paragraph": (before.rpartition("\n\n")[2] + found + after.partition("\n\n")[0]).strip(),
        "heading": re.findall(r"(?m)^#+ [^.\n]*", before)[-1:],
        "words before": last_words(before.rstrip(" \n-")),
        "words after": re.split(SENTENCE_GAP, after.strip())[0].split()[:3],
    }


def last_words(text):
    return " ".join(re.split(SENTENCE_GAP, text)[-1].split()[-3:])


def lead_in_of(sentence, text):
    """The end of the line that introduces the sentence's list, if it is in one."""
    *lines, own_line = (text.partition(sentence)[0] + sentence).split("\n")
    above = [line for line in lines if line.strip() and depth_of(line) < depth_of(own_line)]
    return last_words(above[-1]) if above else None


def lead_ins_between(lead_in, sentence, text):
    """Those that come between a lead-in and the sentence, and could pass for its own."""
    return set(re.findall(r"(?m)\S+:$", text.partition(sentence)[0].rpartition(lead_in)[2]))


@real.for_each_release(globals(), ("0.19.0", "0.22.2", "0.23.5"))
class NewSentenceAtRandom:
    def test_it_keeps_its_place(self):
        originals = {(each["kind"], each["name"]): each["hermes_text"] for each in self.json("--report")["overrides"]}
        texts = [
            (entry, originals[entry.kind, entry.name])
            for entry in lean._config_of([SHIPPED], {}).entries
            if originals.get((entry.kind, entry.name))
        ]
        self.assertGreater(len(texts), 200)
        rng, still_short = random.Random(19), 0
        for entry, original in rng.choices(texts, weights=[len(text) for _, text in texts], k=TRIALS):
            changed = with_new_sentence(original, rng)
            sent = lean._shorten(entry.wording["ties"], changed, None)
            story = f"{entry.name}:\n{changed}\n\nSent:\n{sent}"
            self.assertEqual(place_of(NEW, sent), place_of(NEW, changed), story)
            if lead_in := lead_in_of(NEW, changed):
                self.assertIn(lead_in, sent.partition(NEW)[0], story)
                self.assertLessEqual(
                    lead_ins_between(lead_in, NEW, sent), lead_ins_between(lead_in, NEW, changed), story
                )
            still_short += len(sent) < len(changed)
        self.assertGreater(still_short, TRIALS / 5)  # sending everything in full would keep every place too


class EditedHermes(real.RealCase):
    """What an update changes after an apply."""

    def change(self, name, old, new):
        path = self.root / name
        edit(path, old, new)
        self.addCleanup(edit, path, new, old)

    def test_changed_text_arrives_with_no_further_apply(self):
        self.json("--yes")
        before = self.wire()
        self.assertIn("don't pipe to head/tail", prose(before, "terminal"))
        self.assertIn("max 8", prose(before, "delegate_task"))

        terminal = (self.root / "tools/terminal_tool.py").read_text("utf-8")
        rule = re.search(r" Output is auto-truncated.*\n\nForeground \(default\) returns", terminal)[0]
        self.change("tools/terminal_tool.py", rule, "\n\nForeground (default) returns")
        self.change("tools/terminal_tool.py", "commands with cd.\n", "commands with cd. Never reboot the host.\n")
        self.change("tools/delegate_tool.py", "must SEE (max 8)", "must SEE (max 3)")
        self.change("agent/prompt_builder.py", "# Finishing the job\\n", "# Finishing the job\\nSign your work. ")
        after = self.wire()
        self.assertIn("Never reboot the host.", prose(after, "terminal"))
        self.assertIn("Sign your work.", after.prompt)
        self.assertIn("Paths or URLs, max 3.", prose(after, "delegate_task"))
        self.assertNotRegex(prose(after, "terminal"), "head/tail|Long output")
        self.assertIn("cwd and exports persist.", prose(after, "terminal"))  # other paragraphs are still short
        self.assertIn("Batch independent tool calls in one turn.", after.prompt)

    def test_a_new_last_bullet_stays_in_its_section(self):
        self.json("--yes")
        self.change("agent/prompt_builder.py", '    "</verification>', '    "- Tone: is it polite?\\n</verification>')
        prompt = self.wire().prompt
        section = prompt.partition("\n<verification>\n")[2].partition("\n</verification>\n")[0].split("\n")
        self.assertEqual((section[0], section[-1]), ("Before finalizing your response:", "- Tone: is it polite?"))
        self.assertRegex(section[-2], "^- Completion:")
        self.assertIn("Never guess missing facts: look up, else ask.", prompt)  # other sections are still short

    def test_a_bullet_that_moves_out_of_do_not_use_is_not_sent_as_not_for(self):
        self.json("--yes")
        self.assertIn("Not for single calls, mechanical steps", prose(self.wire(), "delegate_task"))
        heading = '    "DO NOT USE FOR (use these instead):\\n"\n'
        bullet = '    "- Mechanical multi-step work with no reasoning needed -> execute_code\\n"\n'
        self.change("tools/delegate_tool.py", heading + bullet, bullet + heading)
        sent = prose(self.wire(), "delegate_task")
        self.assertRegex(sent, r"\nUSE FOR: .*\n- Mechanical multi-step.*\nDO NOT USE FOR.*\n- A single tool call")
        self.assertNotIn("Not for", sent)


class UnreadRelease(real.RealCase):
    release = "0.23.5"

    def copy_without_its_records(self):
        """A copy of hermes-lean as it was before this release was read. Returns its script."""
        copy = self.scratch / "unread"
        records = json.loads((PROJECT / lean.RECORDS_NAME).read_bytes())
        records["releases"].remove(self.release)
        for name, rows in records["records"].items():
            for row in rows:
                row[-1] = row[-1].replace(self.release, "").strip()
                if not row[-1]:
                    row[2] = "no sentence"  # the quote stays on record, or it would be taken for a user's slip
            records["records"][name] = [row for row in rows if row[0] or row[-1]]
        write(copy / lean.RECORDS_NAME, records)
        for path in (SHIPPED, SLIM):
            write(copy / path.relative_to(PROJECT), path.read_bytes())
        return shutil.copy(SCRIPT, copy)

    def new_sentences(self, own):
        """The sentences of a request that only this release's records know."""
        rows = json.loads((PROJECT / lean.RECORDS_NAME).read_bytes())["records"]
        texts = {"prompt HERMES_AGENT_HELP_GUIDANCE": own.prompt}  # the stand-in's only new prompt text
        for name, function in own.tools.items():
            texts[f"tool {name}"] = function["description"]
            for path, _ in lean._parameters(function["parameters"]):
                texts[f"parameter {name}.{path}"] = "\n".join(lean._descriptions(function, path))
        for name, text in texts.items():
            for sentence in lean._split_sentences(text):
                releases = {
                    release
                    for quote, _, fingerprint, its_releases in rows.get(name, [])
                    if (found := lean._find_quote(quote, sentence.text))
                    and lean._in_place(found.fingerprint, sentence) == fingerprint
                    for release in its_releases.split()
                }
                if releases == {self.release}:
                    yield sentence.text

    def test_before_it_was_read_it_shrank_and_lost_no_new_sentence(self):
        command = [*real.OFFLINE, sys.executable, self.copy_without_its_records(), "--hermes-root", self.home]
        own = self.wire()
        applied = json.loads(run(*command, "--json", "--yes").stdout)
        ours = self.wire()
        self.assertLessEqual(ours.tokens, own.tokens * 0.6)
        self.assertEqual(applied["warnings"], [])
        self.assertRegex("\n".join(applied["notes"]), r"\A\d+ sentences are newer than this wording[^\n]*\Z")

        new, listed = list(self.new_sentences(own)), run(*command, "--diff").stdout
        sent = "\n".join(prose(ours, where) for where in ("prompt", *ours.tools))
        self.assertGreater(len(new), 50)
        self.assertEqual([sentence for sentence in new if sentence not in sent], [])
        self.assertEqual([sentence for sentence in new if sentence not in listed], [])
        strict = run(*command, "--check", "--verify", "--strict")
        self.assertEqual(strict.returncode, 1)
        self.assertIn("newer than this wording", strict.stderr)
