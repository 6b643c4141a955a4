"""The toy's commands: [-p PROFILE] config path | config set KEY VALUE | config unset KEY | gateway run or restart."""

import os
import sys

from hermes_cli import config


def choose_profile(words):
    """As Hermes does: the one named, or that of HERMES_HOME, or the active one."""
    home, name = config.home(), None
    if "-p" in words:
        name = words.pop(words.index("-p") + 1)
        words.remove("-p")
    elif (home / "active_profile").exists():
        name = (home / "active_profile").read_text().strip()
    if name:
        top = home.parent.parent if home.parent.name == "profiles" else home
        os.environ["HERMES_HOME"] = str(top if name == "default" else top / "profiles" / name)


def main(words):
    choose_profile(words)
    config.migrate_once()
    if words[0] == "gateway":
        from hermes_cli import gateway

        gateway.main(words[1:])
    elif words[1] == "path":
        print(config.home() / "config.yaml")
    elif (config.home() / ".managed").exists():
        sys.exit("These settings are declared elsewhere.")
    else:
        config.set_config_value(words[2], words[3] if words[1] == "set" else None)


if __name__ == "__main__":
    main(sys.argv[1:])
