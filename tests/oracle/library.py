"""libclc's built-in functions in lanewise, against the same source run on the host by PoCL."""

import argparse
import functools
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path
from typing import Sequence

import numpy as np

from oracle import gpu
from oracle.compare import first_difference
from oracle.expressions import SCALARS
from oracle.families import FAMILIES, GROUP, Family
from oracle.generator import sample

ITEMS = 4 * GROUP
FLAGS = ["-cl-std=CL2.0", "-Xclang", "-fdenormal-fp-math-f32=ieee", *gpu.LIBCLC]

KERNEL = """
typedef {T} T; typedef {T}2 T2; typedef {T}4 T4; typedef {U} U; typedef {U}4 U4;
#define SYNC barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

kernel void family(global const T* in, global T* out, global T* own) {{
  local T shared[{group}];
  size_t id = get_global_id(0);
  uint i = get_local_id(0);
  int n = id * 7 % 23 - 11;
  T a = in[id], b = in[id + {items}], c = in[id + 2 * {items}];
  own += id - i;
{calls}
}}
"""


def source_of(family: Family) -> str:
    lines = []
    for row, call in enumerate(family.calls):
        if "own" in call.expression or "shared" in call.expression:
            lines.append("  SYNC; own[i] = shared[i] = c; SYNC;")
        lines.append(f"  out[{row * ITEMS} + id] = (T)({call.expression});")
    t = next(t for t in SCALARS if t.name == family.type)
    return KERNEL.format(T=t, U=t.unsigned, group=GROUP, items=ITEMS, calls="\n".join(lines))


def arguments_of(family: Family) -> list[np.ndarray]:
    t = next(t for t in SCALARS if t.name == family.type)
    rng = np.random.default_rng(FAMILIES.index(family))
    data = sample(rng, t, 3 * ITEMS)
    if t.kind == "f":
        data[::3] /= 64  # into the domain of asin and its like
    return [data, np.zeros(len(family.calls) * ITEMS, data.dtype), np.zeros(ITEMS, data.dtype)]


@functools.cache
def run_on_host(family: Family) -> np.ndarray:
    import pyopencl as cl

    [device] = next(p for p in cl.get_platforms() if "Portable" in p.name).get_devices(cl.device_type.CPU)[:1]
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    arrays = arguments_of(family)
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in arrays]
    program = cl.Program(context, source_of(family)).build("-cl-std=CL3.0 -w")
    program.family(queue, (ITEMS,), (GROUP,), *buffers)
    cl.enqueue_copy(queue, arrays[1], buffers[1])
    return arrays[1]


def check_family(family: Family, build: gpu.Build, engines: Sequence[str], folder: Path) -> list[str]:
    """Gives a line for each failure. The engines must also agree with each other, bit for bit."""
    source, arrays = folder / f"{family}.cl", arguments_of(family)
    source.write_text(source_of(family))
    launch = ["--grid", str(ITEMS // GROUP), "--block", str(GROUP)]
    try:
        code_object = gpu.compile_for(build, source, FLAGS)
        results = [gpu.run(code_object, engine, launch, arrays, results=[1])[0] for engine in engines]
    except gpu.Failure as failure:
        return [f"{family}, {build}: {failure}"]

    failures = ["the engines differ"] if len({result.tobytes() for result in results}) > 1 else []
    for call, expected, actual in zip(family.calls, *(a.reshape(-1, ITEMS) for a in (run_on_host(family), results[0]))):
        if (i := first_difference(expected, actual, 2 * call.ulps, call.floor)) is not None:
            failures.append(f"{call.expression} is {actual[i]!r}, not {expected[i]!r}, for a, b, c = "
                            f"{arrays[0][i::ITEMS].tolist()} in work-item {i}")
    return [f"{family}, {build}: {line}" for line in failures]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--builds", type=int, default=68, help="for each family; 68 is every target at every level")
    parser.add_argument("--jit-every", type=int, default=1, metavar="N", help="run only each Nth in the JIT too")
    parser.add_argument("--jobs", type=int, default=cpu_count())
    parser.add_argument("--match", default="", help="only the families with this in their name")
    options = parser.parse_args()

    families = [family for family in FAMILIES if options.match in str(family)]
    for family in families:
        run_on_host(family)
    cases = [(family, gpu.build_for(FAMILIES.index(family) + n)) for family in families for n in range(options.builds)]

    def check(number: int) -> list[str]:
        with tempfile.TemporaryDirectory() as folder:
            return check_family(*cases[number], gpu.engines_for(number, options.jit_every), Path(folder))

    failed = 0
    with ThreadPoolExecutor(options.jobs) as pool:
        for failures in pool.map(check, range(len(cases))):
            failed += bool(failures)
            for line in failures:
                print(line, flush=True)
    print(f"{sum(len(family.calls) for family in families)} calls in {len(families)} kernels, {options.builds} builds "
          f"of each: {failed} of {len(cases)} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
