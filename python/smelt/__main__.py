"""The `smelt` command."""

import os
import subprocess
import sys

from smelt.command import executable


def main() -> None:
    arguments = [executable(), *sys.argv[1:]]
    if sys.platform == "win32":  # its exec does not wait
        sys.exit(subprocess.call(arguments))
    os.execv(arguments[0], arguments)


if __name__ == "__main__":
    main()
