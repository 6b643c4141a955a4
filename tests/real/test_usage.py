"""--usage on a history that an older Hermes wrote, and its advice. The busy install's history is in test_fit.py."""

from support import real
from support.real_history import SKILLS, History, counts_in, skills_in, tool_names_in


class OlderDatabase(History, real.RealCase):
    release = "0.19.0"

    def test_the_counts_are_exact_and_a_fit_leaves_out_the_deferring_that_this_hermes_lacks(self):
        early = self.json("--usage")
        self.assertTrue(early["usage"]["too_early"])
        self.assertEqual([item["kind"] for item in early["advice"]], ["descriptions"])

        self.checked_usage()
        week = self.json("--usage", "--days", "7")["usage"]
        self.assertEqual(counts_in(week), self.expected(4, long=self.long, short=self.short, job=self.job))
        self.assertFalse(week["too_early"])

        self.assertIn("cannot defer tools of our choice, so that part is left out", self.cli("--fit", "--yes"))
        fitted = self.wire(keep_config=True, calls=[("skill_view", {"name": "polymarket"})])
        self.assertEqual(fitted.tools, self.short.tools)
        self.assertEqual(skills_in(fitted) & {*SKILLS, "polymarket"}, set(SKILLS))
        self.assertIn("order", fitted.replies[0])


class SearchOff(real.BusyCase):
    def test_the_advice_is_to_turn_it_on_and_nothing_is_lost(self):
        self.write_settings({"tools": {"tool_search": {"enabled": "off"}}})
        self.json("--yes")
        off = self.wire(keep_config=True)
        answer = self.json("--usage")
        (search,) = answer["advice"]

        self.shell(search["summary"].split("`")[1])
        on = self.wire(keep_config=True)
        promised = answer["saving"]["after"]["tokens"] - search["tokens_saved"]
        self.assertAlmostEqual(promised, on.tokens_without_users_files, delta=0.03 * promised)
        self.assertLess(on.tokens, 0.55 * off.tokens)
        self.assertLessEqual(set(off.tools), tool_names_in(on))
        self.assertLessEqual(skills_in(off), skills_in(on))
