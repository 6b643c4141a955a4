"""The blocks that each earlier release wrote from the stack "every key"."""

from support import BASIC, slow, tree, write
from support.releases import LINE_ENDS, OldRequests, for_each_release


@for_each_release(globals(), OldRequests)
class Blocks:
    def test_they_are_found_and_restored_to_the_byte(self):
        self.configure("not even JSON")
        for line_ends in LINE_ENDS:
            with self.subTest(line_ends):
                own = self.put_old_blocks(line_ends)
                self.assertEqual(sorted(self.json("--restore", "--check")["changed"]), sorted(own))
                self.cli("--restore")
                self.assertEqual(self.targets(), own)

    def test_a_purge_removes_the_old_backups_and_the_lines_that_hid_them(self):
        write(self.root / ".git/HEAD", "ref: refs/heads/main\n")
        exclude = write(self.root / ".git/info/exclude", "mine\n")
        before, leftovers = tree(self.root), self.release.fixture("leftovers.json")
        write(exclude, leftovers["exclude"] + "mine\n")
        for name in leftovers["backups"]:
            write(self.root / name, "old bytes")
        self.put_old_blocks()
        self.cli("--restore", "--purge")
        self.assertEqual(tree(self.root), before)

    @slow
    def test_the_fixtures_fit_the_toy(self):
        self.assert_sends_as_then("no config")
        self.put_old_blocks()
        self.assert_sends_as_then("every key", by_old_code=True)

    @slow
    def test_they_are_replaced_and_leave_no_trace(self):
        self.use_only(BASIC)
        for line_ends in LINE_ENDS:
            with self.subTest(line_ends):
                own = self.put_old_blocks(line_ends)
                self.cli("--check", "--exit-code", code=3)
                self.cli("--yes")
                self.assertEqual(self.request().tools["terminal"]["description"], "Run it.")
                over_old_blocks = self.targets()
                self.cli("--restore")
                self.assertEqual(self.targets(), own)
                self.cli("--yes")
                self.assertEqual(self.targets(), over_old_blocks)

    @slow
    def test_the_saving_is_measured_from_hermes_and_not_from_them(self):
        own = self.json("--report")["saving"]
        self.put_old_blocks()
        self.assertEqual(self.json("--report")["saving"], own)

    @slow
    def test_a_capture_of_them_sends_what_they_sent(self):
        self.put_old_blocks()
        self.apply_a_capture()
        self.assert_sends_as_then("every key")
