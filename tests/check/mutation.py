"""Deletes each wait, s_nop and barrier in turn from the benchmark's kernels, and counts what `check` catches."""

import argparse
import json
import multiprocessing
import re
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import product
from pathlib import Path
from typing import Iterator, NamedTuple

from cases import CASES
from check.mutation_model import Model
from harness import compile_kernel, launch_flags
from support.command import PROGRAM, TARGETS

GOAL = 0.95
MEMORY = ("s_load", "global_", "flat_", "buffer_", "scratch_")


class Outcome(NamedTuple):
    place: str
    matters: bool
    why: str
    caught: bool


def deletions(lines: list[str]) -> Iterator[frozenset[int]]:
    """Line numbers. RDNA 4's barrier is two instructions."""
    for number, line in enumerate(lines, 1):
        if line.startswith("s_barrier_signal"):
            yield frozenset({number, next(n for n in range(number, len(lines)) if "s_barrier_wait" in lines[n - 1])})
        elif re.match(r"s_wait|s_nop|s_barrier$", line):
            yield frozenset({number})


def judge_nop(lines: list[str], number: int) -> tuple[bool, str]:
    """The compiler asked for it, so it matters unless the manual says otherwise."""
    following = next(line for line in lines[number:] if re.match(r"[a-z]\w*( |$)", line))
    if lines[number - 1] == "s_nop 0" and lines[number - 2].startswith(MEMORY) and following.startswith(MEMORY):
        return False, "it splits a clause, in case a page fault replays it"
    if following.startswith(("v_addc", "v_subb")):
        return False, "a carry needs no wait states"
    if "MSG_DEALLOC_VGPRS" in following:
        return False, "it follows the wave's last result"
    return True, "the compiler needs the wait states"


def judge(model: Model, lines: list[str], deleted: frozenset[int]) -> tuple[bool, str]:
    first = min(deleted)
    if first not in model.executed:
        return False, "it never runs"
    if lines[first - 1].startswith("s_nop"):
        return judge_nop(lines, first)
    if lines[first - 1].startswith("s_waitcnt_depctr") and "vm_vsrc" not in lines[first - 1]:
        return True, "the compiler works round an erratum"
    verdict = model.verdict(deleted)
    return verdict is not None, verdict or "nothing depends on it"


def mutate(job: tuple[str, str]) -> list[Outcome]:
    name, target = job
    case = CASES[name](False)
    with tempfile.TemporaryDirectory() as folder:
        text = compile_kernel(case.source, target, Path(folder), ["-S"]).read_text()
        launch = ["--gpu", target, "--json", "-", *launch_flags(case, Path(folder))]

        def run(deleted: frozenset[int], *command: str) -> dict:
            source = "\n".join("" if number in deleted else line for number, line in enumerate(text.split("\n"), 1))
            done = subprocess.run([PROGRAM, *command, "-", *launch], input=source, capture_output=True, text=True)
            assert done.returncode in (0, 1), done.stderr
            return json.loads(done.stdout)

        assert run(frozenset(), "check")["findings"] == [], job
        model = Model(run(frozenset(), "trace", "--workgroup", "all", "--wave", "all")["steps"], target)
        lines = [line.split(";")[0].strip() for line in text.split("\n")]
        return [
            Outcome(f"{name} on {target}, line {min(deleted)}: {lines[min(deleted) - 1]}",
                    *judge(model, lines, deleted),
                    caught=min(deleted) in model.executed and bool(run(deleted, "check")["findings"]))
            for deleted in deletions(lines)
        ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=CASES)
    parser.add_argument("--target", action="append", choices=TARGETS)
    parser.add_argument("--jobs", type=int, help="default: one for each core")
    options = parser.parse_args()
    with multiprocessing.Pool(options.jobs) as pool:
        batches = pool.map(mutate, product(options.case or CASES, options.target or TARGETS), chunksize=1)
    outcomes = [outcome for batch in batches for outcome in batch]

    for outcome in outcomes:
        if outcome.matters != outcome.caught:
            print(f"{'missed' if outcome.matters else 'caught, though harmless'}: {outcome.place} ({outcome.why})")
    print(f"{'deletions':>9} {'caught':>7}")
    for (matters, why), count in sorted(Counter((o.matters, o.why) for o in outcomes).items(), reverse=True):
        caught = sum(outcome.caught for outcome in outcomes if outcome.why == why)
        print(f"{count:9} {caught:7}  {'matters' if matters else 'harmless'}: {why}")
    mattering = [outcome.caught for outcome in outcomes if outcome.matters]
    print(f"caught {sum(mattering)} of the {len(mattering)} that matter: {sum(mattering) / len(mattering):.1%}")
    return 0 if sum(mattering) >= GOAL * len(mattering) else 1


if __name__ == "__main__":
    sys.exit(main())
