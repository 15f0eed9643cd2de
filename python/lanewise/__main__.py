"""`python -m lanewise` becomes the command."""

import os
import signal
import sys
from pathlib import Path

from ._paths import command


def _environment() -> dict[bytes, bytes]:
    """As it was before Python set LC_CTYPE, which it does in the C locale."""
    entries = (entry.partition(b"=") for entry in Path("/proc/self/environ").read_bytes().split(b"\0"))
    return {name: value for name, _, value in entries if name}


def main() -> None:
    # Python ignores these, and the command and its programs would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(command(), ["lanewise", *sys.argv[1:]], _environment())
    except OSError as error:
        print(f"lanewise: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
