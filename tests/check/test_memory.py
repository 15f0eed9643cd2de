"""Memory as programs manage it: pools, their own allocators, pinned and managed memory, and leaks."""

from pathlib import Path

import pytest

from driver.stacks import SDK, ready, run
from support.command import ROOT

SOURCE = Path(__file__).with_name("memory.hip")


def memory(gpu, name, faulty, command="check"):
    program = ready(SDK).compile(SOURCE, ["gfx90a", "gfx942", "gfx1100", "gfx1201"], "-O2", "-w", "-gline-tables-only",
                                 headers=[ROOT / "include/lanewise_allocator.h"])
    return run("--gpu", gpu, "--", program, name, int(faulty), command=command)


def outcome(result):
    return result.returncode, [finding["kind"] for finding in result.report["findings"]]


def comments(finding):
    """Those at the ends of the lines that its notes point to."""
    lines = SOURCE.read_text().splitlines()
    return [lines[place["source"]["line"] - 1].partition("// ")[2] for place in finding["related"]]


@pytest.mark.parametrize("gpu", ["gfx90a", "gfx1100"])
@pytest.mark.parametrize("name, kind, status", [
    ("used_after_free_async", "use-after-free", 1),
    ("freed_on_another_stream", "use-after-free", 1),
    ("overrun_of_a_reused_block", "out-of-bounds", 1),
    ("stale_values_in_a_reused_block", "uninitialised-read", 1),
    ("unwritten_pinned", "uninitialised-read", 1),
    ("unwritten_managed", "uninitialised-read", 1),
    ("overrun_of_own_block", "out-of-bounds", 1),
    ("own_block_after_free", "use-after-free", 1),
    ("stale_values_in_own_block", "uninitialised-read", 1),
    ("float_atomic", "lost-atomic", 1),
    ("float_atomic_in_device", "lost-atomic", 1),
    ("atomic_over_pcie", "lost-atomic", 1),
    ("ignored_error", "api-error", 0),
    ("leak", "leak", 0),
])
def test_twins(gpu, name, kind, status):
    faulty, correct = memory(gpu, name, True), memory(gpu, name, False)
    assert outcome(faulty) == (status, [kind]), faulty.stderr
    assert outcome(correct) == (0, []), correct.stderr


@pytest.mark.parametrize("gpu", ["gfx942", "gfx1201"])
@pytest.mark.parametrize("name", ["float_atomic", "atomic_over_pcie"])
def test_later_cards_lose_no_atomic(gpu, name):
    assert outcome(memory(gpu, name, True)) == (0, [])


@pytest.mark.parametrize("name, comment", [
    ("overrun", "too little"), ("leak", "perhaps never freed"), ("used_after_free_async", "from the pool"),
    ("stale_values_in_a_reused_block", "from the pool"),
])
def test_a_finding_says_where_its_buffer_was_allocated(name, comment):
    [finding] = memory("gfx942", name, True).report["findings"]
    assert comment in comments(finding)


def test_the_allocators_calls_do_nothing_under_run():
    assert outcome(memory("gfx942", "own_block_after_free", True, command="run")) == (0, [])


def test_a_program_keeps_its_own_signal_handler():
    assert [outcome(memory("gfx942", "own_fault", faulty)) for faulty in (False, True)] == [(0, []), (43, [])]


@pytest.mark.parametrize("command, given, seen", [
    ("check", {}, "1,1"), ("check", {"PYTORCH_NO_CUDA_MEMORY_CACHING": "0"}, "0,"), ("run", {}, ","),
])
def test_pytorchs_caching_is_off_unless_the_user_has_chosen(command, given, seen):
    script = "echo $PYTORCH_NO_CUDA_MEMORY_CACHING,$PYTORCH_NO_HIP_MEMORY_CACHING"
    assert run("--gpu", "gfx942", "--", "sh", "-c", script, command=command, env=given).stdout == seen + "\n"


@pytest.mark.parametrize("gpu", ["gfx90a", "gfx942", "gfx1100"])
@pytest.mark.parametrize("name", ["atomic_before_a_flag", "atomic_and_an_alias"])
def test_an_atomic_is_not_put_off_past_what_may_see_it(gpu, name):
    assert outcome(memory(gpu, name, False)) == (0, [])


def test_a_wait_for_the_clock_is_not_counted_out():
    """Half a second is 262 million instructions of an MI300X, at the four cycles that each counts for."""
    result = memory("gfx942", "wait_for_the_clock", False)
    assert outcome(result) == (0, []) and result.report["launches"][-1]["wave_instructions"] < 200_000_000
