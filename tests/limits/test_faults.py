"""What docs/limits.md says of a host that fails."""

import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from driver.stacks import DEBIAN, module
from limits.host import (GIB, MIB, capped, is_running, kill_while_writing, needs_memory_cap, stuck_compiler, wait_until,
                         with_own_mounts, without_privilege)
from support.command import PROGRAM, ROOT, args

SAXPY = [ROOT / "examples/saxpy.cl", *args("zeros:f32:8", "zeros:f32:8", "f32:1", "u32:8")]
ENDLESS = "again: s_branch again"
LONG = "s_mov_b32 s0, 2000\nagain: s_sub_u32 s0, s0, 1\ns_cbranch_scc0 again\n"
UNWAITED = "ds_store_b32 v0, v0\nds_load_b32 v1, v0\nv_mov_b32 v2, v1\n"
MATRIX = ["matrix", "--gpu", "gfx90a", "v_mfma_f32_16x16x4f32"]
COMPARE = ["compare", "k.s", "--gpu", "gfx900", "--gpu", "gfx1100"]
COMMANDS = [*([name, "k.s"] for name in ("run", "check", "profile", "trace", "debug", "pipeline", "inspect")),
            COMPARE, MATRIX, ["gpus"], ["isa", "--gpu", "gfx900"]]
# Each writes a file called `out`.
WRITERS = [
    ["run", "k.s", "--arg", "zeros:u8:5000", "--save", "0=out"],
    ["run", "k.s", "--json", "out"],
    ["check", "k.s", "--sarif", "out"],
    *(["profile", "k.s", option, "out"] for option in ("--html", "--csv", "--perfetto")),
    *(["trace", "k.s", option, "out"] for option in ("--html", "--json")),
    *([*command, "--html", "out"] for command in (["pipeline", "k.s"], COMPARE, MATRIX)),
]


def each(commands):
    return pytest.mark.parametrize("command", commands, ids=" ".join)


def program(*arguments):
    return ["--gpu", "gfx906", "--", DEBIAN.hsa_program(), module("gfx906"), *arguments]


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture(autouse=True)
def temporaries(tmp_path, tmp_path_factory, monkeypatch):
    """However a test ends lanewise, nothing may stay in TMPDIR."""
    (tmp_path / "k.s").write_text("s_mov_b32 s0, 7")
    monkeypatch.chdir(tmp_path)
    folder = tmp_path_factory.mktemp("temporaries")
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    wait_until(lambda: not any(folder.iterdir()))


def start(*arguments, env=None, **options):
    return subprocess.Popen([PROGRAM, *map(str, arguments)], env={**os.environ, **(env or {})}, text=True,
                            **{"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE, **options})


def finish(process):
    """Its status, and what it said."""
    try:
        said = process.communicate(timeout=120)[1]
    finally:
        process.kill()
    return process.returncode, said


def into_closed_pipe(*arguments, stream="stdout"):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe:
        return finish(start(*arguments, **{stream: pipe}))


# A full disk

@each(WRITERS)
def test_a_write_that_fails_keeps_the_old_file(lanewise, tmp_path, command):
    (tmp_path / "out").write_text("old")
    assert "File too large" in lanewise.error(*command, **capped(file_size=20))
    assert names(tmp_path) == ["k.s", "out"] and (tmp_path / "out").read_text() == "old"


def test_a_full_disk(tmp_path):
    done = with_own_mounts("""
        mkdir disk; mount -t tmpfs -o size=64k none disk; echo old > disk/out
        cat /dev/zero > disk/rest 2> /dev/null || true
        lanewise run k.s --arg zeros:u8:5000 --save 0=disk/out || echo $?
        TMPDIR=disk lanewise run --language opencl k.s || echo $?
        TMPDIR=disk lanewise run -- true || echo $?
        cat disk/out; find disk -type f | sort""", tmp_path)
    assert done.stdout.split() == ["2", "2", "125", "old", "disk/out", "disk/rest"]
    assert done.stderr.count("No space left on device") == 3


@each([*COMMANDS, ["--help"], ["run", "k.s", "--json", "-"]])
def test_standard_output_on_a_full_disk(command):
    with open("/dev/full", "w") as full:
        status, said = finish(start(*command, stdout=full))
    assert status == 2 and "No space left on device" in said


def test_findings_are_shown_though_their_file_cannot_be_written(lanewise):
    for option in ("--json", "--sarif"):
        said = lanewise.error("check", "-", option, "/dev/full", stdin=UNWAITED)
        assert "missing-wait" in said and "No space left on device" in said


def test_a_disk_that_fills_under_a_program(tmp_path):
    """Its parent hides that it failed."""
    script = f"{DEBIAN.hsa_program()} {module('gfx906')} compute 5000; true"
    done = with_own_mounts(f"""
        mkdir disk; mount -t tmpfs -o size=256k none disk
        TMPDIR=disk lanewise check --gpu gfx906 -- sh -c '{script}' || echo $?
        ls disk""", tmp_path)
    assert done.stdout.split() == ["125"] and "No space left on device" in done.stderr
    assert "launches are missing from this report" in done.stderr and "no findings" not in done.stderr


@pytest.mark.parametrize("options", [
    "--json k.s", "--save 0=./k.s", "--sarif link.s", "--json x.bin", "--save 0=out --json out",
    "--save 0=out --save 0=./out", "--json out --sarif out", "--expect 0=x.bin --save 0=x.bin"])
@pytest.mark.parametrize("array", ["--arg @x.bin", "--arg {u32:4,@x.bin:f32}", "--set s[4:5]=@x.bin:u8:2x2"])
def test_an_output_replaces_no_input_and_no_other_output(lanewise, tmp_path, options, array):
    (tmp_path / "k.s").write_text("s_nop 0")
    (tmp_path / "link.s").symlink_to("k.s")
    (tmp_path / "x.bin").write_text("data")
    assert "would replace" in lanewise.error("check", "k.s", *array.split(), *options.split())
    assert [(tmp_path / name).read_text() for name in names(tmp_path)] == ["s_nop 0", "s_nop 0", "data"]
    lanewise("check", "k.s", "--arg", "@x.bin", "--save", "0=x.bin", "--json", "/dev/null", "--sarif", "/dev/null")


@pytest.mark.parametrize("source", ["@x.bin", "@./x.bin:f32", "{u32:1,@x.bin}", "bytes:@x.bin"])
def test_a_buffer_is_not_saved_over_another_arguments_file(lanewise, tmp_path, source):
    (tmp_path / "x.bin").write_text("data")
    assert "would replace x.bin" in lanewise.error("run", "k.s", *args("zeros:u8:4", source), "--save", "0=x.bin")
    assert (tmp_path / "x.bin").read_text() == "data"


@pytest.mark.parametrize("option", ["--json", "--csv"])
def test_no_output_replaces_the_baseline(lanewise, tmp_path, option):
    lanewise("profile", "k.s", "--json", "old.json")
    before = (tmp_path / "old.json").read_text()
    assert "would replace" in lanewise.error("profile", "k.s", "--baseline", "old.json", option, "old.json")
    assert (tmp_path / "old.json").read_text() == before


def test_a_place_that_cannot_be_written_is_refused_before_the_work(lanewise, tmp_path):
    (tmp_path / "locked").mkdir(0o555)
    said = lanewise.error("run", "-", *args("zeros:u8:1"), "--save", "0=locked/out", stdin=ENDLESS,
                          **without_privilege())
    assert "cannot write locked/out: Permission denied" in said


# A closed pipe

@each(COMMANDS)
def test_a_closed_pipe_draws_no_complaint(command):
    assert into_closed_pipe(*command) == (141 if command[0] in ("trace", "debug") else 0, "")
    assert into_closed_pipe(*command, "--json", "-")[0] == 0


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_closed_pipe_hides_no_finding(tmp_path, stream):
    (tmp_path / "k.s").write_text(UNWAITED)
    assert into_closed_pipe("check", "k.s", "--json", "out", stream=stream)[0] == 1
    assert json.loads((tmp_path / "out").read_text())["findings"]


def test_an_endless_trace_ends_with_its_reader(tmp_path):
    (tmp_path / "k.s").write_text(ENDLESS)
    assert into_closed_pipe("trace", "k.s") == (141, "")


def test_a_trace_still_writes_its_files_when_its_reader_has_gone(tmp_path):
    (tmp_path / "k.s").write_text(LONG)
    assert into_closed_pipe("trace", "k.s", "--json", "out") == (0, "")
    assert len(json.loads((tmp_path / "out").read_text())["steps"]) == 1 + 2 * 2001
    assert into_closed_pipe("trace", "k.s", *args("iota:u32:3"), "--save", "0=out.npy") == (0, "")
    assert np.load("out.npy").tolist() == [0, 1, 2]


@pytest.mark.parametrize("command", ["trace", "debug"])
def test_a_program_outlives_the_reader_of_a_tool(command):
    assert into_closed_pipe(command, *program("quiet", 3), stream="stderr")[0] == 0


def test_no_file_takes_the_place_of_a_closed_stream(tmp_path):
    status, said = finish(start("trace", "k.s", "--json", "out", preexec_fn=lambda: os.close(1)))
    assert status == 2 and "Bad file descriptor" in said


def test_a_pipe_that_does_not_block(tmp_path):
    (tmp_path / "k.s").write_text(LONG)
    with start("trace", "k.s", stdout=subprocess.PIPE, preexec_fn=lambda: os.set_blocking(1, False)) as process:
        assert process.stdout.read().count("s_sub_u32") == 2001 and process.wait() == 0


# A kill, and Ctrl-C

def test_a_kill_during_a_save(tmp_path):
    folder = tmp_path / "saved"
    folder.mkdir()
    (folder / "out.npy").write_text("old")
    kill_while_writing(start("run", "k.s", *args(f"zeros:u8:{4 * GIB}"), "--save", "0=saved/out.npy"), folder)
    assert names(folder) == ["out.npy"] and (folder / "out.npy").read_text() == "old"


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda sent: sent.name)
def test_a_signal_during_a_compile_ends_the_compiler_too(tmp_path, sent):
    process = start("run", *SAXPY, env=stuck_compiler(tmp_path), start_new_session=True,
                    preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_until((tmp_path / "pid").exists)
    os.killpg(process.pid, sent)
    assert finish(process) == (-sent, "")
    wait_until(lambda: not is_running(int((tmp_path / "pid").read_text())))


def test_a_kill_ends_the_assembler_too(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "k.s").write_text('.include "fifo"')
    process = start("run", "k.s")
    with open(tmp_path / "fifo", "wb", buffering=0) as fifo:
        process.kill()
        finish(process)
        with pytest.raises(BrokenPipeError):
            wait_until(lambda: not fifo.write(b"\n"))


def test_a_kill_ends_the_program_too():
    with start("run", "--", "sh", "-c", "echo $$; exec sleep 1000", stdout=subprocess.PIPE) as process:
        pid = int(process.stdout.readline())
        process.kill()
    wait_until(lambda: not is_running(pid))


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGKILL], ids=lambda sent: sent.name)
def test_a_kill_ends_the_programs_descendants_too(sent):
    script = "setsid sh -c 'sleep 100 & echo $!; wait' & wait"
    with start("run", "--", "sh", "-c", script, stdout=subprocess.PIPE) as process:
        pid = int(process.stdout.readline())
        process.send_signal(sent)
        wait_until(lambda: not is_running(pid))


def interrupt_once_it_runs(*arguments):
    process = start(*arguments, stdout=subprocess.DEVNULL)
    wait_until(lambda: int(Path(f"/proc/{process.pid}/status").read_text().split("SigCgt:")[1].split()[0], 16) & 2)
    process.send_signal(signal.SIGINT)
    return finish(process)


def test_ctrl_c_among_short_launches():
    assert interrupt_once_it_runs("run", "k.s", "--repeat", 10**9)[0] == 130


# A host out of memory

def least_memory(command):
    """In which it succeeds, to the MiB."""
    low, high = 0, 2048
    while high - low > 1:
        middle = (low + high) // 2
        status, _ = finish(start(*command, stdout=subprocess.DEVNULL, **capped(middle * MIB)))
        low, high = (low, middle) if status == 0 else (middle, high)
    return high


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    path = tmp_path_factory.mktemp("kernel") / "add.hsaco"
    path.write_bytes(module("gfx906").read_bytes())
    return path


@needs_memory_cap
@each([["run", "--engine", "jit"], ["check"], ["profile"], ["debug"], ["trace", "--html", "out"]])
def test_memory_runs_out_at_any_point(kernel, command):
    """From where the program just loads to where the job fits, so in LLVM and in the tools too."""
    command = [*command, kernel, "--kernel", "add", "--grid", 8, "--block", 128,
               *args("zeros:i32:1024", "i32:1024", "i32:1")]
    least, enough = least_memory(["--version"]) * MIB, least_memory(command) * MIB
    outcomes = [finish(start(*command, stdout=subprocess.DEVNULL, **capped(memory)))
                for memory in range(least, enough, (enough - least) // 16)]
    assert all(status == 0 or (status == 2 and "out of memory" in said) for status, said in outcomes), str(outcomes)
    assert outcomes[0][0] == 2


@needs_memory_cap
def test_memory_runs_out_in_a_helper_thread(lanewise, tmp_path):
    """Each thread has a workgroup of its own, with 256 MiB of scratch."""
    (tmp_path / "k.cl").write_text("kernel void k(volatile global int* x) { while (!*x); }")
    said = lanewise.error("run", "k.cl", "--grid", 8, "--block", 256, "--stack-size", "1M", "--threads", 8,
                          "--engine", "interpreter", *args("zeros:i32:1"), **capped())
    assert "the host is out of memory" in said


def on_a_small_host(folder, command):
    """The system's tables say that it has 256 MiB, and nothing stops lanewise taking more."""
    (folder / "meminfo").write_text("MemTotal: 262144 kB\nMemAvailable: 262144 kB\nSwapTotal: 0 kB\nSwapFree: 0 kB\n")
    return with_own_mounts(f"mount --bind meminfo /proc/meminfo; lanewise {command}", folder)


@pytest.mark.parametrize("buffer, status", [("iota:u32:100000000", 2), ("@a.bin", 2), ("zeros:u32:100000000", 0)])
def test_a_buffer_that_the_host_cannot_fill(tmp_path, buffer, status):
    (tmp_path / "a.bin").touch()
    os.truncate(tmp_path / "a.bin", 400_000_000)
    done = on_a_small_host(tmp_path, f"run k.s --arg {buffer}")
    assert done.returncode == status and ("the host is out of memory" in done.stderr) == (status == 2)


def test_a_kernel_that_touches_more_than_the_host_has(tmp_path):
    (tmp_path / "k.s").write_text("again: global_store_b32 v0, v0, s[0:1]\ns_add_u32 s0, s0, 4096\ns_branch again")
    done = on_a_small_host(tmp_path, f"run k.s --engine interpreter --set s[0:1]=zeros:u8:{3 * GIB}")
    assert done.returncode == 2 and "the host is out of memory" in done.stderr


def test_a_control_groups_limit_counts(tmp_path):
    done = with_own_mounts(f"""
        mount -t tmpfs none /sys/fs/cgroup; mkdir /sys/fs/cgroup/memory
        echo {256 * MIB} | tee /sys/fs/cgroup/memory.max > /sys/fs/cgroup/memory/memory.limit_in_bytes
        grep -v Swap /proc/meminfo > meminfo; mount --bind meminfo /proc/meminfo
        lanewise run k.s --arg iota:u32:100000000""", tmp_path)
    assert done.returncode == 2 and "of 256 MiB is left" in done.stderr


@needs_memory_cap
def test_memory_runs_out_under_a_program(lanewise):
    said = lanewise.error("run", *program("no_memory"), status=125)
    assert "the host is out of memory" in said and "invalid-packet" not in said
