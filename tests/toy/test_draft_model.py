"""--draft alone: the user's model is asked only when they agree, as a chat would ask it, and only once."""

import io
from unittest import mock

from support import lean, tree, write
from support.toy_drafts import ASKED, FIND, MODEL, DraftCase, ToyModel

KEY = "an-ordinary-looking-value"
SHORT = "Searches the whole tracker."  # the toy's model keeps four words


class ModelCase(DraftCase):
    def setUp(self):
        super().setUp()
        write(self.home / ".env", f"SHARED={KEY}\nTOY_API_KEY=${{SHARED}}\n")
        self.serve({"find": FIND}, model=MODEL)

    def typing(self, keys, code):
        terminal = io.StringIO(keys)
        terminal.isatty = lambda: True
        with mock.patch("sys.stdin", terminal):
            return self.cli("--draft", code=code)


class Asking(ModelCase):
    def test_the_model_host_and_key_are_those_that_were_named(self):
        work = {"base_url": "http://me:pw@localhost:8/v1?key=k", "model": "work-1b"}
        leftover = {"provider": "custom:work", "base_url": MODEL["base_url"]}
        self.serve({"find": FIND}, model=leftover, providers={"work": work}, provider_routing={"order": ["near"]})
        model, before = ToyModel(self), tree(self.home)
        draft = lean.worksheet(self.options).draft
        self.assertRegex(
            lean.draft_plan(draft),
            r"about [\d,]+ tokens to work-1b \(custom, localhost:8\), .* likely to save about \d+ tokens a request",
        )
        lean.ask_model(self.options, draft)
        [call] = model.calls
        route = [call[key] for key in ("model", "base_url", "api_key", "providers_order")]
        self.assertEqual((route, tree(self.home)), (["work-1b", work["base_url"], KEY, ["near"]], before))

    def test_nothing_is_sent_to_a_model_that_was_set_after_the_question(self):
        model, draft = ToyModel(self), lean.worksheet(self.options).draft
        self.serve({"find": FIND}, model={**MODEL, "base_url": "http://localhost:8/v1"})
        with self.assertRaisesRegex(lean.LeanError, r"is now toy-7b \(custom, localhost:8\)"):
            lean.ask_model(self.options, draft)
        self.assertEqual(model.calls, [])

    def test_nothing_is_sent_without_a_yes_a_model_and_a_config_that_applies(self):
        model = ToyModel(self)
        self.typing("n\n", 1)
        self.assertIn("no terminal", self.refused("--draft"))
        config = write(self.user / "c.json", {"tool_descriptions": {"termnal": "Run."}})
        self.assertIn("termnal", self.refused("--draft", "--yes", "--add-config", config))
        self.serve({"find": FIND})
        self.assertIn("no model", self.refused("--draft", "--yes"))
        self.assertEqual(model.calls, [])

    def test_a_429_is_waited_out_and_thoughts_are_no_answers(self):
        key = lean._fingerprint(FIND)[:8]
        busy = {"error": "Slow down.", "status": 429, "headers": {"retry-after": "7"}}
        thoughts = f"<ponder>\n[{key}] -\n</ponder>\n<mm:think>\n[{key}] -\n"  # Hermes knows the first kind alone
        model = ToyModel(self, busy, {"reply": "{answers}\n" + thoughts})
        with mock.patch.object(lean, "time", wraps=lean.time) as time:
            time.sleep = mock.Mock()
            self.cli("--draft", "--yes")
        time.sleep.assert_called_once_with(7)
        self.assertEqual((len(model.calls), self.sent()), (2, SHORT))


class PaidFor(ModelCase):
    def setUp(self):
        super().setUp()
        self.serve({f"tool{n}": f"{FIND[:-1]} in way_{n}." for n in range(40)}, model=MODEL)

    def ids_asked(self, model):
        return [[key for key, _ in ASKED.findall(question)] for question in model.questions]

    def test_an_error_in_a_late_part_and_a_no_lose_no_answer(self):
        model = ToyModel(self, {}, {"error": f"401: wrong key {KEY}, or sk-ab12***cd34"})
        message = self.refused("--draft", "--yes")
        self.assertRegex(message, r"(?s)401: wrong key \*\*\*, or \*\*\*\n.*answers so far are kept")
        self.typing("y\nn\n", 1)
        self.assertFalse(self.draft_file.exists())
        self.assertIn("nothing is sent", self.typing("y\n", 0).err)
        first, _, *later = self.ids_asked(model)
        answered = [key for keys in (first, *later) for key in keys]
        self.assertEqual(len(answered), len(set(answered)))
        self.assertEqual((self.sent("tool0"), self.sent("tool39")), (SHORT, SHORT))
        self.assertLess(max(map(lean.estimate_tokens, model.questions)), 2400)
        self.assertEqual(lean._saved_install(lean.find_hermes(self.home)).answers, {})

    def test_ctrl_c_loses_no_answer_and_what_was_cut_off_is_asked_again(self):
        def interrupt(message):
            if "part 2" in message:
                raise KeyboardInterrupt

        model, draft = ToyModel(self, {"finish_reason": "length"}), lean.worksheet(self.options).draft
        with self.assertRaises(KeyboardInterrupt):
            lean.ask_model(self.options, draft, interrupt)
        self.assertEqual(self.json("--draft", "--yes")["draft"]["unanswered"], 0)
        first, *later = self.ids_asked(model)
        self.assertEqual(set(first).intersection(key for keys in later for key in keys), {first[-1]})
