"""The recorder (.ci/record_wording.py), on made-up texts."""

import contextlib
import io
import json
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / ".ci"))

import hermes_texts
import record_wording as recorder
import wording_checks
import wording_files

BOIL = "Boil the water in the kettle."
WAIT = "Wait for at most 90 seconds."
DESCALE = "Descale it every month."
CORPUS = {
    "0.9.0": {"tool kettle": [f"{BOIL} {WAIT}"]},
    "0.10.0": {"tool kettle": [f"{BOIL} {WAIT} {DESCALE}"]},
    "0.11.0": {"tool kettle": [f"{BOIL} {WAIT} {DESCALE}"]},
}
SAY_BOIL = {"for": "Boil the water", "say": "Boil water."}
SAY_WAIT = {"for": "at most {limit} seconds", "say": "Max {limit}s."}
TIES = [SAY_BOIL, SAY_WAIT, {"drop": "Descale", "_why": "Upkeep."}]
LIMITED = {  # by the word that limits each
    "Never": "Never boil the kettle when it is dry.",
    "only": "Boil only fresh water in the kettle.",
    "unless": "Boil the kettle unless it is hot.",
    "2": "Boil at most 2 litres in the kettle.",
}
NO_RECORDS = wording_files.OnRecord(set(), {})
OLDEST = {"0.9.0": CORPUS["0.9.0"]}


def faults(ties, *texts):
    corpus = {"1.0": {"tool kettle": list(texts)}} if texts else CORPUS
    return list(
        wording_checks.fault_lines([wording_checks.check_entry("tool kettle", ties, corpus, NO_RECORDS)], corpus)
    )


class Faults(unittest.TestCase):
    def assert_fault(self, words, ties, *texts):
        found = faults(ties, *texts)
        self.assertEqual(len(found), 1, found)
        self.assertIn(words, found[0])

    def test_sound_wording_has_none(self):
        self.assertEqual(faults(TIES), [])

    def test_a_sentence_that_nothing_accounts_for(self):
        self.assert_fault(f"tool kettle (0.10.0-0.11.0): nothing accounts for: {DESCALE}", TIES[:2])

    def test_an_item_that_finds_two_sentences(self):
        self.assert_fault("more than one sentence", [{"for": "Boil", "say": "Boil."}], f"{BOIL} Boil it again.")

    def test_a_drop_may_find_two_sentences(self):
        self.assertEqual(faults([SAY_WAIT, {"drop": "Boil"}], f"{WAIT} {BOIL} Boil it again."), [])

    def test_two_quotes_on_one_sentence(self):
        self.assert_fault("find the same sentence", [{"for": ["Boil", "the kettle"], "say": "Boil."}], BOIL)

    def test_wording_that_serves_no_release(self):
        self.assert_fault("this tie serves no release", [*TIES, {"keep": "Whistle"}])
        self.assert_fault('quote serves no release: "Whistle"', [*TIES[:2], {"drop": ["Descale", "Whistle"]}])
        self.assert_fault('quote serves no release: "Heat"', [{"for": [["Boil", "Heat"]], "say": "Boil."}], BOIL)
        self.assertIn(
            "this entry serves no release", wording_checks.check_entry("tool oven", TIES, CORPUS, NO_RECORDS).faults
        )

    def test_a_value_that_is_not_used(self):
        self.assert_fault("does not use {limit}", [{**SAY_WAIT, "say": "Wait."}], WAIT)

    def test_a_value_that_is_not_given(self):
        self.assert_fault("no quote gives {limit}", [{**SAY_WAIT, "for": "Wait for"}], WAIT)
        self.assert_fault("no quote gives {limit}", [{**SAY_WAIT, "for": [[SAY_WAIT["for"], "Wait for"]]}], WAIT)

    def test_a_value_named_twice(self):
        self.assert_fault("a name of its own", [{"for": "{a} for {a}", "say": "{a}"}], WAIT)

    def test_a_typed_number_that_settings_change(self):
        texts = WAIT, WAIT.replace("90", "120")
        self.assert_fault(
            "for a number that varies", [{"for": "Wait for", "say": "Max 90s.", "_why": "Fixed."}], *texts
        )
        self.assertEqual(faults([SAY_WAIT], *texts), [])

    def test_a_statement_that_loses_a_limit_is_refused(self):
        for lost, text in LIMITED.items():
            with self.subTest(lost):
                self.assert_fault(f'"Boil." loses ["{lost}"]', [{"for": "kettle", "say": "Boil."}], text)

    def test_a_drop_that_loses_a_limit_is_refused(self):
        for lost, text in LIMITED.items():
            with self.subTest(lost):
                self.assert_fault(f'dropped loses ["{lost}"]', [SAY_WAIT, {"drop": "kettle"}], f"{WAIT} {text}")

    def test_each_sentence_of_a_merge_keeps_its_limits(self):
        merge = {"for": ["Never", "only"], "say": "Never dry."}
        self.assert_fault('loses ["only"]', [merge], f"{LIMITED['Never']} {LIMITED['only']}")

    def test_only_a_why_with_words_excuses_a_lost_limit(self):
        tie = {"for": "kettle", "say": "Boil."}
        self.assertEqual(faults([{**tie, "_why": "The schema has the limit."}], LIMITED["2"]), [])
        self.assert_fault("loses", [{**tie, "_why": " "}], LIMITED["2"])

    def test_a_limit_may_be_kept_in_other_words(self):
        self.assertEqual(faults([{"for": "kettle", "say": "Don't boil dry."}], LIMITED["Never"]), [])
        self.assertEqual(faults([SAY_WAIT, {"keep": "kettle"}], f"{WAIT} {LIMITED['Never']}"), [])

    def test_the_number_of_a_list_item_is_no_limit(self):
        self.assertEqual(faults([SAY_BOIL], f"1. {BOIL}"), [])

    def test_a_typed_path(self):
        text = f"Cups are all kept in {hermes_texts.MADE_UP}/cups for you."
        self.assert_fault("for the path", [{"for": "Cups are", "say": "Cups: ~/cups"}], text)
        self.assertEqual(faults([{"for": "kept in {folder} for", "say": "Cups: {folder}"}], text), [])

    def test_a_long_quote(self):
        self.assert_fault("over 60 characters", [{"for": "x" * 61, "say": "X."}], "x" * 70)

    def test_a_result_that_is_not_shorter(self):
        self.assert_fault("(1.0): the result is not shorter", [{"for": "Boil", "say": f"{BOIL} Now."}], BOIL)
        self.assert_fault("not shorter in any release", [{"keep": "Boil"}], BOIL)

    def test_one_text_may_stay_as_it_is(self):
        self.assertEqual(faults([SAY_BOIL, {"keep": "Heat."}], BOIL, "Heat."), [])

    def test_a_tool_left_with_no_description(self):
        self.assert_fault("the result is empty", [SAY_WAIT, {"drop": "Boil"}], BOIL, WAIT)

    def test_an_unknown_tool(self):
        self.assert_fault("names teapot", [{"for": "Boil", "say": [{"say": "Pour.", "if_tool": "teapot"}]}], BOIL)

    def test_malformed_ties(self):
        with_condition = {"for": "Boil", "say": [{"say": "Boil.", "if_text": "water"}]}
        for tie in ("Boil.", {"for": "Boil"}, {"drop": []}, {"keep": ""}, {"drop": "a", "keep": "b"}, with_condition):
            with self.subTest(tie):
                self.assert_fault("a tie is", [tie], BOIL)


class Files(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.project = Path(folder.name)
        self.shipped, slim = (self.project / name for name in wording_files.WORDING_FILES)
        slim.parent.mkdir()
        slim.write_text("{}")
        self.ship(TIES)

    def ship(self, ties):
        wording = {"_about": "Ours.", "tool_descriptions": {"kettle": ties}, "skill_hints": {"tea": "茶"}, "on": True}
        self.shipped.write_text(json.dumps(wording))

    def run_recorder(self, *arguments, corpus=CORPUS):
        """Returns the exit code, and keeps what was printed."""
        cache = self.project / "texts.cache"
        cache.write_text(json.dumps(corpus))
        output = io.StringIO()
        with contextlib.ExitStack() as stack:
            stack.enter_context(mock.patch.object(recorder, "PROJECT", self.project))
            stack.enter_context(contextlib.redirect_stdout(output))
            stack.enter_context(contextlib.redirect_stderr(output))
            code = recorder.main(["--texts", str(cache), *arguments])
        self.printed = output.getvalue()
        return code

    def files(self):
        return {path: path.read_bytes() for path in self.project.rglob("*.json")}

    def rows(self):
        return wording_files.read_json(self.project / wording_files.RECORDS_FILE)["records"]["tool kettle"]

    def test_the_records(self):
        self.assertEqual(self.run_recorder(), 0)
        key = recorder.lean._statement_key(recorder.lean._ties_of([SAY_BOIL])[0])
        self.assertIn(["Boil the water", key, recorder.lean._fingerprint(BOIL), "0.9.0 0.10.0 0.11.0"], self.rows())
        self.assertEqual(len(self.rows()), 3)

    def test_a_parameter_with_no_wording_is_put_on_record_by_name(self):
        texts = {**CORPUS["0.11.0"], "parameter kettle.cups": ["How many."], "parameter oven.heat": ["How hot."]}
        self.assertEqual(self.run_recorder(corpus={"0.11.0": texts}), 0)
        records = json.loads((self.project / wording_files.RECORDS_FILE).read_bytes())["records"]
        self.assertEqual(records.keys(), {"tool kettle", "parameter kettle.cups"})

    def test_the_layout(self):
        self.run_recorder()
        expected = """{
  "_about": "Ours.",
  "tool_descriptions": {
    "kettle": [
      {"for": "Boil the water", "say": "Boil water."},
      {"for": "at most {limit} seconds", "say": "Max {limit}s."},
      {"drop": "Descale", "_why": "Upkeep.", "_in": "0.10.0-0.11.0"}
    ]
  },
  "skill_hints": {
    "tea": "茶"
  },
  "on": true
}
"""
        self.assertEqual(self.shipped.read_text(encoding="utf-8"), expected)

    def test_only_new_pairs_are_printed(self):
        self.run_recorder()
        self.ship([{**SAY_BOIL, "say": "Boil."}, *TIES[1:]])
        self.run_recorder()
        self.assertIn(f'{BOIL}\n    => "Boil."', self.printed)
        self.assertNotIn(WAIT, self.printed)

    def test_old_rows_stay_until_fresh(self):
        self.run_recorder()
        self.ship([{**SAY_BOIL, "say": "Boil."}, *TIES[1:]])
        self.run_recorder()
        self.assertEqual(len(self.rows()), 4)
        self.run_recorder("--fresh")
        self.assertEqual(len(self.rows()), 3)

    def test_a_fault_writes_nothing(self):
        self.ship(TIES[:2])
        before = self.files()
        self.assertEqual(self.run_recorder(), 1)
        self.assertEqual(self.files(), before)

    def test_check(self):
        before = self.files()
        self.assertEqual(self.run_recorder("--check"), 1)
        self.assertEqual(self.files(), before)
        self.run_recorder()
        self.assertEqual(self.run_recorder("--check"), 0)

    def test_some_releases_can_be_checked(self):
        self.run_recorder()
        for release, texts in CORPUS.items():
            self.assertEqual(self.run_recorder("--check", corpus={release: texts}), 0)
        self.assertIn("not checked: 0.9.0, 0.10.0", self.printed)
        reworded = {"0.9.0": {"tool kettle": [f"Boil the water twice. {WAIT}"]}}
        self.assertEqual(self.run_recorder("--check", corpus=reworded), 1)

    def test_an_edit_recorded_with_one_release_gives_the_files_that_all_would(self):
        corpus = {**CORPUS, "0.12.0": {"tool kettle": [f"Heat the water. {WAIT.replace('Wait', 'Stay')} {DESCALE}"]}}
        self.ship([{**SAY_BOIL, "for": [["Boil the water", "Heat the water"]]}, *TIES[1:]])
        self.run_recorder(corpus=corpus)
        edited = self.shipped.read_text(encoding="utf-8").replace("Boil water.", "Boil.").replace("Max", "Up to")
        self.shipped.write_text(edited, encoding="utf-8")
        self.assertEqual(self.run_recorder(corpus=OLDEST), 0)
        self.assertIn('(0.12.0): not at hand; as before, the sentence with "Heat the water"', self.printed)
        self.assertEqual(self.run_recorder("--check", corpus=corpus), 0)

    def test_an_edited_tie_takes_over_no_release_that_another_tie_serves(self):
        self.ship([{"for": ["Boil the water", "Descale"], "say": "Boil; descale."}, SAY_BOIL, SAY_WAIT])
        self.run_recorder()
        self.shipped.write_text(self.shipped.read_text(encoding="utf-8").replace("Boil water.", "Boil."))
        self.assertEqual(self.run_recorder(corpus=OLDEST), 0)
        self.assertEqual(self.run_recorder("--check"), 0)

    def test_a_new_release_can_be_recorded_alone(self):
        self.run_recorder()
        newest = {"0.12.0": CORPUS["0.9.0"]}
        self.assertEqual(self.run_recorder(corpus=newest), 0)
        self.assertEqual(self.run_recorder("--check", corpus={**CORPUS, **newest}), 0)

    def test_a_mistyped_quote_is_a_fault_with_one_release_too(self):
        self.run_recorder()
        self.ship([*TIES[:2], {"drop": ["Descale", "Descal it"]}])
        self.assertEqual(self.run_recorder(corpus=OLDEST), 1)
        self.assertIn('serves no release: "Descal it"', self.printed)

    def test_the_shipped_wording_is_shown_with_one_release(self):
        self.run_recorder()
        self.assertEqual(self.run_recorder("--show", "kettle", corpus=OLDEST), 0)
        self.assertIn(f"1 {BOIL}", self.printed)
        self.assertIn('"Boil water. Max 90s."', self.printed)

    def test_a_list_item_is_recorded_with_its_lead_in(self):
        self.ship([{"for": ["Always:", "Boil the water"], "say": "Boil."}])
        self.run_recorder(corpus={"1.0": {"tool kettle": [f"Always:\n- {BOIL}"]}})
        self.assertEqual(
            [(quote, "/" in read) for quote, _, read, _ in self.rows()], [("Always:", False), ("Boil the water", True)]
        )

    def test_a_draft_is_shown_and_not_written(self):
        before = self.files()
        self.assertEqual(self.run_recorder("--draft", str(self.shipped), "--show", "kettle"), 0)
        self.assertIn(f"3 {DESCALE}", self.printed)
        self.assertIn('"Boil water. Max 90s."', self.printed)
        self.assertEqual(self.files(), before)

    def test_a_repeated_key_is_refused(self):
        self.shipped.write_text('{"tool_descriptions": {"kettle": [], "kettle": []}}')
        self.assertEqual(self.run_recorder(), 2)
        self.assertIn('"kettle" stands twice', self.printed)


class Names(unittest.TestCase):
    def test_the_entries_of_a_file(self):
        wording = {
            "parameter_descriptions": {"_why": "A note.", "kettle": {"_why": ["A", "note."], "cup.size": TIES}},
            "prompt_strings": {"_HINT": TIES, "PLAIN": "Text."},
        }
        self.assertEqual(set(wording_files.entries_of(wording)), {"parameter kettle.cup.size", "prompt _HINT"})

    def test_the_texts_of_a_tool(self):
        schema = {
            "properties": {"cups": {"items": {"anyOf": [{"properties": {"size": {"description": "Size."}}}]}}},
            "$defs": {"Lid": {"properties": {"shut": {"description": "Shut."}}}},
        }
        function = {"name": "tool_search", "description": "Search.\n\nThe catalog.", "parameters": schema}
        found = {name: text for name, text in hermes_texts.tool_texts([{"function": function}]) if text}
        expected = {
            "tool tool_search": "Search.",
            "parameter tool_search.cups.size": "Size.",
            "parameter tool_search.$defs.Lid.shut": "Shut.",
        }
        self.assertEqual(found, expected)


if __name__ == "__main__":
    unittest.main()
