"""What scripts rely on: the documented flags, exit codes, JSON fields and public functions. They may gain things.

To take a name out of these lists, give the upgrade step in docs/changelog.md.
"""

import contextlib
import io
import json
import re
import sys
from unittest import mock

from support import PROJECT, ToyCase, edit, lean, run, slow, write
from support.toy_history import History

FLAGS = """
    --accept --add-config --adopt --auto --capture --check --config --days --diff --draft --exit-code --hermes-root
    --json --keep-used-skills --lang --platform --profile --purge --python --report --restart --restore --skip-missing
    --strict --update --usage --verbose --verify --version --yes -y
"""
OPERATIONS = "check verify report apply wordings diff accept usage keep_used_skills restart worksheet restore"
OTHER_NAMES = """
    set_auto capture update translate read_answer draft_plan ask_model with_pairs adopt find_hermes data_folder
    config_files estimate_tokens explain say main profiles skill_settings keep_description switches set_switch
    set_wording reset_wording remembered_options remember_options LeanError Options Result
"""
FIELDS = {
    "result": """
        state message version action root profile platform outcome next_step mode cause unsent_platforms unconfirmed
        obstacle restart_needed gateways restart_caution restarted finishing long_chats draftable_tokens draft changed
        backups config_files saving overrides warnings notes skipped usage advice
    """,
    "saving": "before after percent parts deferred",
    "size": "chars tokens",
    "part": "name kind before after server",
    "override": "name kind status detail hermes_text text in_request warnings changes unread file origin outranked_by",
    "usage": """
        chats short_chats requests input_tokens cached_tokens tokens_saved platforms daily days too_early incomplete
        unused_tools unused_servers unused_skills costs remaining
    """,
    "tally": "name chats short_chats requests input_tokens cached_tokens tokens_saved",
    "draft": """
        sentences tokens model tokens_to_send may_fall_back unknown_ids unanswered tokens_saved deferred_tokens_saved
        pairs
    """,
    "pair": "ids hermes_text text names tokens_saved refused",
    "failure": "state message version error",
    "error": "problem remedy nothing_changed code",
}
TOUR = (  # the command, its exit code, and its `state` or the code of its error
    ("--version", 0, "ok"),
    ("--check", 0, "needs_apply"),
    ("--check --exit-code", 3, "needs_apply"),
    ("--check --verify --strict", 0, "needs_apply"),
    ("", 1, "error"),
    ("-y --verbose --lang zh-TW", 0, "ok"),
    ("--check --exit-code --profile default", 0, "ok"),
    ("--report --days 50 --platform cron", 0, "ok"),
    ("--diff terminal", 0, "ok"),
    ("--accept terminal", 0, "ok"),
    ("--capture CAPTURE", 0, "ok"),
    ("--yes --strict --add-config WORDY", 1, "error"),
    ("--yes --config BROKEN", 1, "error"),
    ("--yes --config MISSING", 1, "missing"),
    ("--yes --skip-missing --config MISSING --config WORDY", 0, "ok"),
    ("--check --hermes-root NOWHERE", 1, "not_found"),
    ("--check --profile nobody", 1, "error"),
    ("--no-such-flag", 2, "usage"),
    ("--purge", 2, "usage"),
    ("--usage --days none", 2, "usage"),
    ("--auto on --yes", 0, "ok"),
    ("--auto off --yes", 0, "ok"),
    ("--restart", 0, "ok"),
    ("--restore --purge", 0, "ok"),
)


class CommandLine(ToyCase):
    def assert_fields(self, kind, answer):
        self.assertEqual(set(FIELDS[kind].split()) - set(answer), set(), kind)

    def test_the_help_names_every_flag(self):
        shown = io.StringIO()
        with contextlib.redirect_stdout(shown), contextlib.suppress(SystemExit):
            lean.main(["--help"])
        self.assertEqual(set(FLAGS.split()) - set(re.findall(r"-[\w-]+", shown.getvalue())), set())

    @slow
    def test_the_windows_help_names_its_flags(self):
        self.assertRegex(run(sys.executable, PROJECT / "compact_ui.py", "--help").stdout, "(?s)--hermes-root.*--python")

    def test_an_apply_and_a_failure_have_their_fields(self):
        answer = self.json("--yes")
        self.assert_fields("result", answer)
        self.assert_fields("saving", answer["saving"])
        self.assert_fields("size", answer["saving"]["before"])
        self.assert_fields("part", answer["saving"]["parts"][0])
        self.assert_fields("override", answer["overrides"][0])
        failure = self.json("--no-such-flag", code=2)
        self.assert_fields("failure", failure)
        self.assert_fields("error", failure["error"])

    @slow
    def test_usage_has_its_fields(self):
        self.cli("--yes")
        History(self.home).chat(self.request().prompt)
        usage = self.json("--usage")["usage"]
        self.assert_fields("usage", usage)
        self.assert_fields("tally", usage["platforms"][0])

    @slow
    def test_a_draft_has_its_fields(self):
        self.cli("--draft", self.user / "worksheet.txt", "--yes")
        key = re.search(r"(?m)^(\[\w+\]) Reads a text file", (self.user / "worksheet.txt").read_text("utf-8"))[1]
        reply = write(self.user / "reply.txt", f"{key} Reads text file, numbers lines.\n")
        draft = self.json("--adopt", reply, "--yes")["draft"]
        self.assert_fields("draft", draft)
        self.assert_fields("pair", draft["pairs"][0])

    @slow
    def test_each_command_has_its_exit_code_and_its_state(self):
        files = {
            "CAPTURE": self.scratch / "capture.json",
            "MISSING": write(self.scratch / "missing.json", {"tool_descriptions": {"termnal": "Run it."}}),
            "WORDY": write(self.scratch / "wordy.json", {"tool_descriptions": {"skill_view": "Open it. " * 9}}),
            "BROKEN": write(self.scratch / "broken.json", "{"),
            "NOWHERE": self.scratch / "nowhere",
        }
        for command, code, state in TOUR:
            with self.subTest(command), mock.patch("sys.stdin", io.StringIO()):
                answer = self.json(*(files.get(word, word) for word in command.split()), code=code)
                self.assertEqual(answer["error"]["code"] if code in (1, 2) else answer["state"], state)

    @slow
    def test_ctrl_c_at_the_question_exits_130(self):
        keyboard = mock.Mock(**{"isatty.return_value": True, "readline.side_effect": KeyboardInterrupt})
        with mock.patch.multiple(sys, stdin=keyboard, stdout=io.StringIO(), stderr=io.StringIO()):
            code = lean.main([*self.where, "--json"])
            answer = json.loads(sys.stdout.getvalue())
        self.assertEqual((code, answer["error"]["code"]), (130, "interrupted"))

    @slow
    def test_a_strict_diff_fails_once_hermes_has_changed_its_text(self):
        self.cli("--yes")
        edit(self.root / "tools/registry.py", "The folder stays the same", "The folder is reset")
        self.cli("--diff", "--strict", code=1)


class FromPython(ToyCase):
    def test_every_public_name_is_there(self):
        names = f"{OPERATIONS} {OTHER_NAMES}".split()
        self.assertEqual([name for name in names if not callable(getattr(lean, name, None))], [])

    @slow
    def test_the_operations_take_options_and_give_a_result(self):
        for name in OPERATIONS.split():
            with self.subTest(name):
                result = getattr(lean, name)(self.options)
                self.assertEqual((type(result), result.root), (lean.Result, str(self.root)))

    def test_an_error_has_its_code_problem_and_remedy(self):
        with self.assertRaises(lean.LeanError) as caught:
            lean.find_hermes(self.scratch / "nowhere")
        error = caught.exception
        self.assertEqual((error.code, str(error)), ("not_found", f"{error.problem}\nNext step: {error.remedy}"))
        self.assertIn("odd", lean.explain(ValueError("odd")).problem)
