"""`python -m lanewise` becomes the command."""

import os
import signal
import sys

from ._paths import command


def main() -> None:
    # Python ignores these, and the command and its programs would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(command(), ["lanewise", *sys.argv[1:]])
    except OSError as error:
        print(f"lanewise: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
