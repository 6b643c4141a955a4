"""A profile belongs to the Hermes that it was chosen in."""

import shutil

from support import lean, write
from support.window import SessionCase


class AnotherFolder(SessionCase):
    def test_the_profile_is_forgotten(self):
        other = shutil.copytree(self.home, self.scratch / "other")
        write(self.home / "profiles/ops/.env", "")
        self.after("choose_profile", "ops")
        self.assertEqual(self.after("choose_folder", str(other)).kind, "needs_apply")
        self.assertEqual((self.session.snapshot.profile, lean.remembered_options().profile), ("default", None))
