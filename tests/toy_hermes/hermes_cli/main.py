"""The toy's one command: [-p default] config set KEY VALUE."""

import sys

from hermes_cli.config import set_config_value

if __name__ == "__main__":
    set_config_value(*sys.argv[-2:])
