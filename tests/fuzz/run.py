"""Runs the fuzzers, one after another. Each keeps its corpus, its log and any failing input in BUILD/fuzz/NAME."""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from fuzz import seeds
from support.command import PROGRAM

BUILD = Path(PROGRAM).parents[1]
FUZZERS = {"parsers": seeds.parsers, "loader": seeds.loader, "instructions": seeds.instructions}
# An input that takes 20 s counts as a hang. What lanewise prints is of no interest, but the sanitizers' reports are.
FLAGS = "-timeout=20 -rss_limit_mb=4096 -close_fd_mask=1 -entropic_scale_per_exec_time=1 -print_funcs=0".split()


def fuzz(name, seconds):
    home = BUILD / "fuzz" / name
    (home / "corpus").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        for number, content in enumerate(FUZZERS[name](Path(folder))):
            (home / "corpus" / f"seed-{number}").write_bytes(content)
    command = [BUILD / "bin" / f"fuzz-{name}", *FLAGS, f"-max_total_time={seconds}", f"-artifact_prefix={home}/"]
    with open(home / "log", "w") as log:
        failed = subprocess.run([*command, home / "corpus"], stdin=subprocess.DEVNULL, stderr=log).returncode != 0
    text = (home / "log").read_text(errors="replace")
    if failed:
        print(re.split(r"^#\d+\s.*\n", text, flags=re.MULTILINE)[-1])
        print(f"{name} failed. To repeat it, give the input that is named above to {command[0]}")
    else:
        inputs, edges = re.search(r"^#(\d+)\s+DONE\s+cov: (\d+)", text, re.MULTILINE).groups()
        print(f"{name}: {int(inputs):,} inputs in {seconds} s reached {int(edges):,} edges; none failed", flush=True)
    return failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=FUZZERS)
    parser.add_argument("--seconds", type=int, default=600, help="for each")
    options = parser.parse_args()
    return sum(fuzz(name, options.seconds) for name in ([options.only] if options.only else FUZZERS))


if __name__ == "__main__":
    sys.exit(main())
