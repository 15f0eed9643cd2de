"""Capturing a launch from a FILE, and what each tool makes of a capture."""
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from limits.host import kill_while_writing
from support.command import ENGINES, PROGRAM, args

KERNELS = Path(__file__).with_name("kernels.cl")
RESULT = [3 * i + 7 for i in range(100)]


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    path = tmp_path_factory.mktemp("capture") / "kernels.o"
    subprocess.run(["clang-22", "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib", "-O2", "-g", "-c", KERNELS,
                    "-o", path], check=True)
    return path


def scale(code, source="iota:i32:100", n=100):
    return [code, "--kernel", "scale", "--grid", 2, "--block", 64,
            *args("out=empty:i32:10x10", f"in={source}", f"i32:{n}"), "--capture", "saved"]


def saved(lanewise):
    return sorted(path.name for path in (lanewise.folder / "saved").iterdir())


def test_every_tool_takes_a_capture(lanewise, code):
    [first] = lanewise.report("profile", *scale(code))["launches"]
    path = first["capture"]
    assert path == "saved/scale-0.lwcap"
    for command in ("replay", "run", "check", "profile", "trace", "pipeline"):
        report = lanewise.report(command, path, "--print", "out", env={"LANEWISE_GPU": "gfx1100"})
        [launch] = report["launches"]
        assert (launch["grid"], launch["wave_instructions"]) == ([2, 1, 1], first["wave_instructions"])
        assert (report["buffers"][0]["shape"], report["buffers"][0]["values"]) == ([10, 10], RESULT)
    assert lanewise.report("profile", path)["launches"][0]["timing"] == first["timing"]
    assert "58" in lanewise("debug", path, stdin="run\nprint out[17]\n").stdout
    assert len(lanewise.report("compare", path, "--gpu", "mi210", "--gpu", "gfx90a")["reports"]) == 2
    report = lanewise.report("inspect", path)
    assert [kernel["name"] for kernel in report["kernels"]] == ["scale"] and report["kernels"][0]["disassembly"]
    assert report["capture"]["dispatch"]["block"] == [64, 1, 1]


def test_options_that_do_not_apply_are_refused(lanewise, code):
    lanewise("run", *scale(code))
    assert "--grid does not apply to a capture" in lanewise.error("run", "saved/scale-0.lwcap", "--grid", 1)
    assert "holds code for gfx90a" in lanewise.error("replay", "saved/scale-0.lwcap", "--gpu", "gfx1100")
    assert "needs --capture" in lanewise.error("run", code, "--capture-on", "finding")
    assert "cannot save captures" in lanewise.error("run", "--capture", "saved/scale-0.lwcap", code)
    assert "snippet" in lanewise.error("run", "-", "--capture", "saved", stdin="s_nop 0")


def test_only_launches_with_findings(lanewise, code):
    lanewise("check", *scale(code), "--capture-on", "finding")
    assert saved(lanewise) == []
    np.save(lanewise.folder / "zeros", np.zeros(100, np.int32))
    lanewise("run", *scale(code), "--capture-on", "finding", "--expect", "out=zeros.npy", status=1)
    assert "findings: wrong-result" in lanewise("replay", "saved/scale-0.lwcap").stdout


@pytest.mark.parametrize("engine", ENGINES)
def test_a_fault_comes_again(lanewise, code, engine):
    first = lanewise.report("run", *scale(code, n=101), "--capture-on", "finding", status=1)
    again = lanewise.report("replay", "saved/scale-0.lwcap", "--engine", engine, status=1)
    assert again["findings"] == first["findings"] and first["findings"][0]["kind"] == "out-of-bounds"
    assert again["launches"][0]["replay"]["identical"]


def test_what_was_never_written_stays_so(lanewise, code):
    lanewise("run", *scale(code, "empty:i32:100"))
    report = lanewise.report("check", "saved/scale-0.lwcap", status=1)
    assert {finding["kind"] for finding in report["findings"]} == {"uninitialised-read"}


@pytest.mark.parametrize("how", [["run"], ["run", "--engine", "jit"], ["run", "--shuffle", 5], ["profile"],
                                 ["check", "--ignore", "global-race"]], ids=str)
def test_the_order_of_atomics_comes_again(lanewise, code, how):
    lanewise(*how, code, "--kernel", "in_turn", "--grid", 30, "--block", 256,
             *args("zeros:u32:1", "zeros:u32:65536"), "--capture", ".", "--save", "1=first.npy")
    lanewise("replay", "in_turn-0.lwcap", "--expect", "1=first.npy")


@pytest.mark.parametrize("command", ["run", "check"])
def test_clocks_come_again(lanewise, code, command):
    lanewise(command, code, "--kernel", "timed", "--grid", 9, *args("zeros:u64:576"), "--capture", ".",
             "--save", "0=first.npy")
    assert len(set(np.load(lanewise.folder / "first.npy"))) == 9
    lanewise("replay", "timed-0.lwcap", "--expect", "0=first.npy")


def test_options_and_a_card_of_ones_own_are_kept(lanewise, code):
    card = lanewise.folder / "card.toml"
    card.write_text('version = 1\nname = "mine"\nbase = "mi210"\nclock_mhz = 1234\n')
    lanewise("run", *scale(code, n=101), "--bounds", "page", "--gpu", card)
    card.unlink()
    assert lanewise.report("replay", "saved/scale-0.lwcap")["gpu"]["clock_mhz"] == 1234
    lanewise("run", code, "--kernel", "wait_for", *args("zeros:i32:1"), "--timeout", 0.1, "--capture", ".", status=1)
    report = lanewise.report("replay", "wait_for-0.lwcap", status=1)
    assert [finding["kind"] for finding in report["findings"]] == ["timeout"]


def test_a_large_empty_buffer_costs_nothing(lanewise, code):
    size = 40 << 30
    lanewise("run", code, "--kernel", "far_apart", *args(f"zeros:u8:{size}", f"u64:{size - 1}"), "--capture", ".")
    assert (lanewise.folder / "far_apart-0.lwcap").stat().st_size < 20_000
    [launch] = lanewise.report("replay", "far_apart-0.lwcap", "--memory", "1M")["launches"]
    assert launch["replay"]["identical"] and launch["replay"]["compared_bytes"] > size


def test_no_earlier_file_is_lost(lanewise, code):
    lanewise("run", *scale(code))
    first = (lanewise.folder / "saved/scale-0.lwcap").read_bytes()

    def full_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    assert "cannot write" in lanewise.error("run", *scale(code), "--no-cache", preexec_fn=full_disk)
    assert saved(lanewise) == ["scale-0.lwcap"]

    slow = subprocess.Popen([PROGRAM, "run", *map(str, scale(code, "random:i32:8000000"))], cwd=lanewise.folder)
    kill_while_writing(slow, lanewise.folder / "saved")
    assert slow.wait() == -signal.SIGKILL
    assert [name for name in saved(lanewise) if name.endswith(".lwcap")] == ["scale-0.lwcap"]

    lanewise("run", *scale(code, n=50))
    assert (lanewise.folder / "saved/scale-0.lwcap").read_bytes() == first
    lanewise("replay", "saved/scale-0.2.lwcap")
