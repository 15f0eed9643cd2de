#!/usr/bin/python3
"""The time of `lanewise check` beside that of a compiled `run` and Oclgrind's, and its memory."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from cases import CASES, FULL, MEDIUM, SMALL
from harness import Case, compile_kernel, launch_flags
from ordinary_cases import ORDINARY_CASES

Usage = tuple[float, int]
OPENCL_TYPES = {"f4": "float", "f8": "double", "u4": "uint", "u1": "uchar"}


def usage(command: Sequence[str | Path]) -> Usage:
    """A process's CPU seconds and peak bytes. The peak comes through time(1), since a child would inherit ours."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *command], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, int(done.stderr.split()[-1]) << 10


def launch_usage(lanewise: str, command: Sequence[str], case: Case, target: str, folder: Path, repeats: int) -> Usage:
    """The seconds of the fastest launch, without compile time, and that process's peak."""
    report = folder / "report.json"
    code_object = compile_kernel(case.source, target, folder)
    launch = ["--json", str(report), str(code_object), *launch_flags(case, folder)]

    def once() -> Usage:
        _, peak = usage([lanewise, *command, *launch])
        return json.loads(report.read_text())["launches"][0]["host_seconds"]["execute"], peak

    return min(once() for _ in range(repeats))


def oclgrind_seconds(case: Case, folder: Path) -> float:
    """As a whole process, on one thread."""
    groups, block = ((*sizes, 1, 1)[:3] for sizes in (case.grid, case.block))
    lines = [str(case.source), case.source.stem, " ".join(str(g * b) for g, b in zip(groups, block))]
    lines.append(" ".join(map(str, block)))
    for index, value in enumerate([np.zeros_like(case.expected), *case.inputs]):
        header = f"size={value.nbytes} {OPENCL_TYPES[value.dtype.str[1:]]}"
        lines.append(f"<{header}> {' '.join(map(str, np.ravel(value).tolist()))}" if index else f"<{header} fill=0>")
    (folder / "launch.sim").write_text("\n".join(lines) + "\n")
    command = ["oclgrind-kernel", "--data-races", "--uninitialized", "--num-threads", "1", str(folder / "launch.sim")]
    return usage(command)[0]


def beside_run(options: argparse.Namespace, folder: Path) -> None:
    print(f"{'kernel':12}{'target':9}{'run ms':>8}{'check ms':>10}{'x run':>7}{'x interpreter':>15}", end="")
    print(f"{'buffers MiB':>13}{'x buffers':>11}")
    threads = ["--threads", str(options.threads)] if options.threads else []
    commands = ["run", "--engine", "jit"], ["run", "--engine", "interpreter"], ["check"]
    over_run, over_interpreter = [], []
    for name in options.case or [*CASES, *ORDINARY_CASES]:
        case = CASES[name](FULL) if name in CASES else ORDINARY_CASES[name](True)
        buffers = sum(value.nbytes for value in [case.expected, *case.inputs])
        for target in options.target or ["gfx90a", "gfx1100"]:
            (compiled, _), (interpreted, plain_peak), (checked, peak) = (
                launch_usage(options.lanewise, [*command, *threads], case, target, folder, options.repeats)
                for command in commands
            )
            over_run.append(checked / compiled)
            over_interpreter.append(checked / interpreted)
            print(f"{name:12}{target:9}{compiled * 1e3:8.1f}{checked * 1e3:10.0f}{over_run[-1]:7.1f}", end="")
            memory = 1 + max(peak - plain_peak, 0) / buffers
            print(f"{over_interpreter[-1]:15.1f}{buffers / 2**20:13.1f}{memory:11.1f}", flush=True)
    for other, ratios in ("a compiled run's", over_run), ("the interpreter's", over_interpreter):
        print(f"time over {other}: geometric mean {geometric_mean(ratios):.1f}, worst {max(ratios):.1f}")


def beside_oclgrind(options: argparse.Namespace, folder: Path) -> None:
    print(f"{'kernel':12}{'Oclgrind ms':>12}{'check ms':>10}{'x as fast':>11}")
    speedups = []
    for name in [name for name in options.case or CASES if name in CASES]:
        case = CASES[name](MEDIUM)
        ours, _ = launch_usage(options.lanewise, ["check", "--threads", "1"], case, "gfx1100", folder, 5)
        # The small case stands for starting up and compiling.
        theirs = oclgrind_seconds(case, folder) - oclgrind_seconds(CASES[name](SMALL), folder)
        speedups.append(theirs / ours)
        print(f"{name:12}{theirs * 1e3:12.0f}{ours * 1e3:10.1f}{speedups[-1]:11.0f}", flush=True)
    if speedups:
        print(f"speed over Oclgrind's: geometric mean {geometric_mean(speedups):.0f}, worst {min(speedups):.0f}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lanewise", help="path of the lanewise program")
    parser.add_argument("--case", action="append", choices=[*CASES, *ORDINARY_CASES])
    parser.add_argument("--target", action="append")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, help="for both sides; by default, every core")
    parser.add_argument("--only", choices=["run", "oclgrind"], help="make just that comparison")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.only != "oclgrind":
            beside_run(options, Path(folder))
        if options.only != "run":
            beside_oclgrind(options, Path(folder))
    return 0


if __name__ == "__main__":
    sys.exit(main())
