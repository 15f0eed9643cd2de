"""Compiled kernels: the twins in twins.cl, and the benchmark's, which are correct."""

import re
from itertools import product
from pathlib import Path

import pytest

from cases import CASES
from check.mutation import mutate
from harness import compile_kernel, launch_flags, run_lanewise
from support.command import PROGRAM, TARGETS, args

TWINS = Path(__file__).with_name("twins.cl")
LAUNCH = ["--grid", "4", "--block", "128", "--timeout", "60"]
LAUNCH += args("out=zeros:i32:512", "in=iota:i32:512", "fresh=empty:i32:512", "flags=zeros:i32:512")


def expectations():
    """For each kernel: the kind of its bug, and the lines that show it."""
    kernels = {}
    for number, line in enumerate(TWINS.read_text().splitlines(), 1):
        if start := re.match(r"KERNEL\((\w+)\)", line):
            marks = kernels[start[1]] = {}
        elif mark := re.search(r"  // ([a-z-]+)$", line):
            marks.setdefault(mark[1], set()).add(number)
    return kernels


def lines_of(finding):
    return {place["source"]["line"] for place in [finding, *finding["related"]] if "source" in place}


@pytest.mark.parametrize("target", ["gfx803", "gfx906", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"])
def test_twins(lanewise, tmp_path, target):
    (tmp_path / "fixed").mkdir()
    faulty = compile_kernel(TWINS, target, tmp_path, ["-gline-tables-only"])
    fixed = compile_kernel(TWINS, target, tmp_path / "fixed", ["-DFIXED"])
    for kernel, marks in expectations().items():
        lanewise("check", fixed, "--kernel", kernel, *LAUNCH)
        assert len(marks) == (not kernel.startswith("clean"))
        for kind, lines in marks.items():
            findings = lanewise.report("check", faulty, "--kernel", kernel, *LAUNCH, status=1)["findings"]
            assert {finding["kind"] for finding in findings} == {kind}, kernel
            shown = lines_of(findings[0])
            assert shown == lines if kind.endswith("race") else shown & lines, kernel


def test_the_order_of_waves_changes_no_verdict(lanewise, tmp_path):
    faulty = compile_kernel(TWINS, "gfx1100", tmp_path)
    for kernel, marks in expectations().items():
        launch = ["check", faulty, "--kernel", kernel, *LAUNCH]
        if not marks:
            lanewise(*launch, "--repeat", "4")
        elif next(iter(marks)).endswith("race"):
            first, again = (lanewise.report(*launch, "--shuffle", "7", status=1)["findings"] for _ in range(2))
            assert first == again and {finding["kind"] for finding in first} == set(marks), kernel


@pytest.mark.parametrize("target, level", [*product(TARGETS, ["-O2"]), *product(["gfx90a", "gfx1201"], ["-O0"])])
def test_no_finding_in_the_suite(tmp_path, target, level):
    source = tmp_path / "all.cl"  # one compilation for all ten
    source.write_text("".join(f'#include "{make(False).source}"\n' for make in CASES.values()))
    code_object = compile_kernel(source, target, tmp_path, [level])
    for make in CASES.values():
        case = make(False)
        run_lanewise([PROGRAM, "check", code_object, *launch_flags(case, tmp_path)], case, tmp_path)


def test_a_sample_of_the_mutation_run():
    outcomes = mutate(("histogram", "gfx1100"))
    assert [outcome for outcome in outcomes if outcome.matters != outcome.caught] == []
    assert sum(outcome.caught for outcome in outcomes) >= 5


TILE = """kernel void k(global int* out) {
  local int tile[16];
  uint id = __builtin_amdgcn_workitem_id_x();
  if (id < 16 && id %s) tile[id] = id;
  %s;
  if (id >= 32) out[id] = tile[%s];
}"""


@pytest.mark.parametrize("index, lanes", [("id % 16", [3, 19]), ("id / 4 % 16 - 8", [12, 13, 14, 15])])
@pytest.mark.parametrize("written, between, kind", [
    ("!= 3", "barrier(CLK_LOCAL_MEM_FENCE)", "uninitialised-read"), ("== 3", "", "lds-race"),
])
def test_a_finding_has_every_lane_that_shares_the_address(lanewise, tmp_path, index, lanes, written, between, kind):
    (tmp_path / "k.cl").write_text(TILE % (written, between, index))
    launch = ["--gpu", "gfx1100", "--block", "64", *args("zeros:i32:64")]
    findings = lanewise.report("check", "k.cl", *launch, status=1)["findings"]
    assert [(finding["kind"], finding["lanes"]) for finding in findings] == [(kind, lanes)]
