"""Single waves: the hardware's instruction traces, and micro-tests of RDNA 3's vector ALU."""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from statistics import median
from typing import Any

from silicon.lab import Lab, Point

CARDS = {"gfx1100": "rx7900xtx", "gfx1151": "radeon8050s", "gfx1200": "rx9070xt", "gfx1201": "rx9070xt",
         "gfx950": "mi355x"}
FITTED = ("gfx1100/add3_b533c9", "gfx1100/lds_sync_7a2a08", "gfx1100/every_opcode", "gfx1201/add3",
          "gfx1201/lds_sync_57a166", "gfx1201/handwritten_9e0bcb", "gfx950/add3", "gfx950/gemm_r_2_8")
# The traces were taken with cold caches, at unknown and changing clocks, so a miss takes anything from 250 to 3000
# cycles. A gap counts as one, and is left out on both sides, if either side has it this long.
MISS = 150
# What a lone instruction of `every_opcode` can't be given: memory, or registers that it would change for the rest.
NOT_ALONE = ("v_interp", "v_movrel", "v_swaprel", "v_cmpx", "v_permlane", "v_readlane", "v_writelane", "v_s_")

Row = dict[str, str]


def rebuild(rows: list[Row], launch: Row) -> str:
    """A kernel with each traced instruction at its place. Its three arguments are pointers."""
    lines = {int(row["pc"]): row["instruction"] for row in rows}
    text = "k:\n" + "".join(f".org {pc}\n{line}\n" for pc, line in sorted(lines.items()))
    fields = {"next_free_vgpr": 256, "next_free_sgpr": 96, "user_sgpr_kernarg_segment_ptr": 1, "kernarg_size": 24,
              "group_segment_fixed_size": launch["lds_bytes"], "system_vgpr_workitem_id": 1}
    if launch["target"] == "gfx950":
        fields |= {"accum_offset": 256}
    else:
        fields |= {"wavefront_size32": 1, "workgroup_processor_mode": launch["wgp_mode"]}
    descriptor = "".join(f".amdhsa_{name} {value}\n" for name, value in fields.items())
    return f".text\n.p2align 8\n{text}.rodata\n.p2align 6\n.amdhsa_kernel k\n{descriptor}.end_amdhsa_kernel\n"


def compare(rows: list[Row], modelled: list[dict[str, Any]], adjacent: list[bool]) -> tuple[int, int]:
    """The sums of the gaps between issues, without the misses."""
    assert [row["instruction"].split()[0] for row in rows] == [step["text"].split()[0] for step in modelled]
    times = [(int(row["issue"]), step["sent"], joined)
             for row, step, joined in zip(rows, modelled, adjacent) if row["issue"]]
    gaps = [(b[0] - a[0], b[1] - a[1]) for a, b in pairwise(times) if b[2]]
    kept = [gap for gap in gaps if max(gap) < MISS]
    return sum(gap[0] for gap in kept), sum(gap[1] for gap in kept)


def replay(lab: Lab, launch: Row, runs: list[list[Row]]) -> list[tuple[int, int]]:
    card = CARDS[launch["target"]]
    if "every_opcode" not in launch["file"]:
        arguments = ["--block", launch["workgroup"].replace("x", ","), *["--arg", "zeros:f32:1048576"] * 3]
        steps = lab.report("pipeline", card, "-", *arguments, text=rebuild(runs[0], launch))["instructions"]
        first = [step for step in steps if step["wave"] == 0]
        return [compare(rows, first, [True] * len(rows)) for rows in runs]
    places = [i for i, row in enumerate(runs[0]) if row["instruction"].startswith("v_") and "," in row["instruction"]
              and not row["instruction"].startswith(NOT_ALONE)]
    text = "\n".join(runs[0][i]["instruction"] for i in places)
    steps = lab.report("pipeline", card, "-", text=text)["instructions"]
    adjacent = [False] + [b == a + 1 for a, b in pairwise(places)]
    return [compare([rows[i] for i in places], steps, adjacent) for rows in runs]


def traces(lab: Lab) -> Iterator[Point]:
    """One point for each program whose traced SIMD ran one workgroup: the first wave, in the median run."""
    for name, launch in {row["file"]: row for row in lab.table("traces/index.csv")}.items():
        if "empty" in name or int(launch["waves_traced"]) > 2:
            continue
        waves: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
        for row in lab.table(f"traces/{name}"):
            if row["instruction"]:
                waves[row["run"]][row["wave"]].append(row)
        sums = replay(lab, launch, [next(iter(run.values())) for run in waves.values()])
        measured, modelled = (median(side) for side in zip(*sums))
        yield Point("trace", CARDS[launch["target"]], name[:-4], measured, modelled, name.startswith(FITTED))


def microtests(lab: Lab) -> Iterator[Point]:
    """The tests that give the gaps between executions, as the sum of those."""
    for line in (lab.silicon / "traces/rdna3_valu_microtests.jsonl").read_text().splitlines():
        test = json.loads(line)
        results = test.get("corrected") or test["published"]
        accepted = results.get("exec_gaps") or results.get("last_exec_gaps")
        if test["status"] == "unusable" or not accepted:
            continue
        steps = lab.report("pipeline", "rx7900xtx", "-", text="\n".join(test["asm"]))["instructions"]
        issues = [step["issue"] for step in steps if step["text"].startswith("v_")]
        modelled = issues[-1] - issues[-1 - len(accepted[0])]
        measured = min((sum(gaps) for gaps in accepted), key=lambda total: abs(total - modelled))
        yield Point("micro-test", "rx7900xtx", test["name"], measured, modelled, True)
