#!/usr/bin/python3
"""Times `lanewise profile` on the suite at full size, from a sample and with --exact, and compares their cycles."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from cases import CASES
from harness import TARGETS, compile_kernel, launch_flags, run_lanewise

WAYS: list[list[str]] = [["--exact"], []]


def children_seconds() -> float:
    """Processor time, which other work on the machine disturbs less than it does the wall clock."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def tile_orders(lanewise: str, folder: Path) -> bool:
    """Whether both ways rank the tile orders of a GEMM on an MI300X alike."""
    side, steps = 32, 192
    panels = f"zeros:f16:{side * steps * 2048}"
    command = [lanewise, "profile", "--gpu", "mi300x", "--json", "-", "--grid", str(side * side)]
    command.append(str(compile_kernel(Path(__file__).with_name("tile_orders.cl"), "gfx942", folder)))
    cycles = {}
    for order, name in enumerate(["rows", "patches", "diagonals"]):
        values = [f"zeros:f32:{side * side * 1024}", panels, panels, f"u32:{side}", f"u32:{steps}", f"u32:{order}"]
        launch = [word for value in values for word in ("--arg", value)]
        exact, sampled = (json.loads(subprocess.check_output([*command, *launch, *way]))["launches"][0]["timing"]
                          for way in WAYS)
        cycles[name] = exact["cycles"], sampled["cycles"]
        print(f"tiles in {name:10}{exact['cycles']:9} cycles with --exact,{sampled['cycles']:9} from", end="")
        print(f" {sampled['timed_workgroups']} of {side * side} workgroups", flush=True)
    return sorted(cycles, key=lambda name: cycles[name][0]) == sorted(cycles, key=lambda name: cycles[name][1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lanewise", help="path of the lanewise program")
    parser.add_argument("--case", action="append", choices=CASES)
    parser.add_argument("--target", action="append", choices=TARGETS)
    parser.add_argument("--tile-orders", action="store_true", help="instead, rank a GEMM's tile orders both ways")
    options = parser.parse_args()
    if options.tile_orders:
        with tempfile.TemporaryDirectory() as name:
            alike = tile_orders(options.lanewise, Path(name))
        print(f"ranked alike: {'yes' if alike else 'NO'}")
        return 0 if alike else 1
    print(f"{'kernel':12}{'target':9}{'exact cycles':>13}{'M instr/s':>11}{'sampled s':>11}{'timed':>7}{'differs':>9}")
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for kernel in options.case or CASES:
            case = CASES[kernel](True)
            launch = launch_flags(case, folder)
            for target in options.target or ["gfx90a", "gfx1100"]:
                command = [options.lanewise, "profile", "--no-cache", compile_kernel(case.source, target, folder)]
                runs, seconds = [], []
                for way in WAYS:
                    before = children_seconds()
                    runs.append(run_lanewise([*command, *launch, *way], case, folder))
                    seconds.append(children_seconds() - before)
                exact, sampled = (run["timing"] for run in runs)
                rate = runs[0]["wave_instructions"] / seconds[0] / 1e6
                difference = sampled["cycles"] / exact["cycles"] - 1
                share = sampled["timed_workgroups"] / exact["timed_workgroups"]
                print(f"{kernel:12}{target:9}{exact['cycles']:13}{rate:11.1f}{seconds[1]:11.2f}{share:7.0%}", end="")
                print(f"{difference:+9.1%}", flush=True)
                rows.append((rate, seconds[1], abs(difference)))
    rates, times, differences = zip(*rows)
    print(f"at worst: {min(rates):.1f} M wave instructions a second with --exact; sampled, {max(times):.2f} s", end="")
    print(f" and {max(differences):.1%} from --exact")
    return 0


if __name__ == "__main__":
    sys.exit(main())
