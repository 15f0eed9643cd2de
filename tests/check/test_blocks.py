"""A fault that first shows in a late workgroup, when the code has long been running in blocks, is still found."""

import numpy as np
import pytest

from support.command import args

GROUPS, BLOCK, LATE = 200, 128, 190
ITEMS = GROUPS * BLOCK
# `late` is 1 in one workgroup, and the compiler cannot tell. So all run the same instructions.
SOURCE = """
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
kernel __attribute__((reqd_work_group_size(128, 1, 1)))
void k(global int* out, global int* fresh, global const int* in, int which) {
  local volatile int tile[256];
  int group = get_group_id(0), late = __builtin_amdgcn_readfirstlane(in[group == which]), l = get_local_id(0);
  l = %s;
  int i = group * 128 + l;
  %s;
}"""
# Compiled code knows the first kind of address before it starts, and shows the second lane by lane.
LANES = pytest.mark.parametrize("lanes", ["l", "l ^ l >> 2 & 7"], ids=["linear", "scattered"])
ENGINES = pytest.mark.parametrize("engine", ["interpreter", "jit"])


@pytest.fixture
def check(lanewise, tmp_path):
    def run(statement, gpu, *options, lanes="l", late=LATE, status=0):
        (tmp_path / "k.cl").write_text(SOURCE % (lanes, statement))
        buffers = args(f"out=iota:i32:{ITEMS}", f"empty:i32:{2 * ITEMS}", f"iota:i32:{ITEMS}", f"i32:{late}")
        launch = ["--gpu", gpu, "--grid", str(GROUPS), "--block", str(BLOCK), *buffers, "--save", "out=out.npy"]
        return lanewise.report("check", "k.cl", *launch, *options, status=status)

    return run


FAULTS = {
    "write, write in LDS": ("lds-race", "tile[l & 127 >> late] = i; BARRIER; out[i] = tile[0]"),
    "write, read in LDS": ("lds-race", "tile[l] = i; BARRIER; tile[l] = in[i]; out[i] = tile[l ^ 64 * late]"),
    "read, write in LDS": (
        "lds-race", "tile[l] = i; BARRIER; out[i] = tile[l & 63]; tile[128 + l - 192 * late * (l >> 6)] = 0"),
    "many reads, write": (
        "lds-race",
        "tile[l] = i; BARRIER; int sum = 0; for (int k = 0; k < in[600]; ++k) sum += tile[(l + k) % 32 + k / 599 * 32];"
        "out[i] = sum; if (l >= 64) tile[128 + l - 160 * late] = 0"),
    "atomic, read in LDS": (
        "lds-race", "tile[l] = 0; BARRIER; atomic_inc(tile + l % 4); out[i] = tile[4 - late + l % 2]"),
    "two waves in memory": ("global-race", "out[i] = out[i ^ 64 * late] + 1"),
    "two workgroups in memory": ("global-race", "out[i] = out[i - 128 * late] + 1"),
    "two workgroups, and a barrier": ("global-race", "int x = out[i - 128 * late]; BARRIER; out[i ^ 64] = x"),
    "unwritten LDS": ("uninitialised-read", "tile[l] = i; BARRIER; out[i] = tile[l + 128 * late] + 1"),
    "LDS that is written just after": (
        "uninitialised-read",
        "tile[l] = i; int x = tile[(l ^ l >> 3 & 1) + 128 * late]; tile[l + 128] = i; out[i] = x + 1"),
    "unwritten memory": (
        "uninitialised-read", "fresh[i] = i; out[i] = ((volatile global int*)fresh)[i + 25600 * late] + 1"),
    "unwritten scratch": (
        "uninitialised-read", "volatile int own[8]; own[0] = own[1] = i; out[i] = own[(l & 1) + 2 * late] + 1"),
    "an unwritten half": (
        "uninitialised-read",
        'int x; __asm volatile("v_lshl_or_b32 %0, v40, 16, %1" : "=v"(x) : "v"(l) : "v40"); BARRIER;'
        "out[i] = (x & (late ? -1 : 0xffff)) + 1"),
    "beyond the LDS": ("out-of-bounds", "tile[l + 200 * late] = i"),
    "a scalar load's alignment": (
        "misaligned",
        'int x; __asm("s_load_dword %0, %1, %2\\n s_waitcnt lgkmcnt(0)"'
        ': "=s"(x) : "s"(__builtin_amdgcn_kernarg_segment_ptr()), "s"(late)); out[i] = x'),
    "a wait that is gone round": (
        "missing-wait",
        'int x; __asm volatile("global_load_dword %0, %1, off\\n s_cmp_eq_u32 %2, 1\\n s_cbranch_scc1 1f\\n'
        ' s_waitcnt vmcnt(0)\\n1: v_mov_b32 %0, %0" : "=&v"(x) : "v"(in + i), "s"(late) : "scc"); out[i] = x'),
}


@ENGINES
@LANES
@pytest.mark.parametrize("gpu", ["gfx942", "gfx1100"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_a_late_workgroup(check, fault, gpu, lanes, engine):
    kind, statement = FAULTS[fault]
    assert check(statement, gpu, "--engine", engine, lanes=lanes, late=GROUPS)["findings"] == []
    findings = check(statement, gpu, "--engine", engine, lanes=lanes, status=1)["findings"]
    assert {(finding["kind"], finding["workgroup"][0]) for finding in findings} == {(kind, LATE)}


# Another wave's word is read after a barrier that does not hand it over.
WEAK_BARRIERS = {
    "the store to LDS is outstanding": ("gfx942", "missing-wait", """
        tile[l] = tile[l + 128] = 0; BARRIER; tile[l + 128] = i; __asm volatile("s_barrier" ::: "memory");
        out[i] = tile[(l ^ 64) + 128 * late]"""),
    "the store follows the signal": ("gfx1201", "lds-race", """
        tile[l] = tile[l + 128] = 0; BARRIER; __asm volatile("s_barrier_signal -1" ::: "memory");
        if (l < 32) tile[l + 128] = i;
        __asm volatile("s_wait_dscnt 0\\n s_barrier_wait -1" ::: "memory"); out[i] = tile[l % 32 + 128 * late]"""),
    "the other compute unit's cache is stale": ("gfx1100", "global-race", """
        out[i] = 1; __asm volatile("s_waitcnt_vscnt null, 0\\n s_barrier" ::: "memory");
        fresh[i] = out[i ^ 64 * late]"""),
}


@ENGINES
@pytest.mark.parametrize("case", WEAK_BARRIERS)
def test_a_barrier_that_does_not_order(check, case, engine):
    gpu, kind, statement = WEAK_BARRIERS[case]
    assert check(statement, gpu, "--engine", engine, late=GROUPS)["findings"] == []
    findings = check(statement, gpu, "--engine", engine, status=1)["findings"]
    assert {(finding["kind"], finding["workgroup"][0]) for finding in findings} == {(kind, LATE)}


@ENGINES
def test_lanes_that_a_range_check_drops_are_counted(check, engine):
    statement = """__amdgpu_buffer_rsrc_t all = __builtin_amdgcn_make_buffer_rsrc((void*)in, 0, 4 * 20003, 0x20000);
                   out[i] = __builtin_amdgcn_raw_buffer_load_b32(all, 4 * i, 0, 0)"""
    assert check(statement, "gfx942", "--engine", engine)["launches"][0]["dropped_lanes"] == ITEMS - 20003


@pytest.mark.parametrize("afterwards", ["", "if (late) __builtin_amdgcn_s_sleep(1)", "if (late) fresh[i] = out[1]"])
def test_atomics_take_effect_once_and_in_order(check, tmp_path, afterwards):
    """A sum of floats shows the order."""
    statement = """float x = 1.0f / (1 << group % 23) + group;
                   if (l == 0) __builtin_amdgcn_global_atomic_fadd_f32((global float*)out, x);"""
    expected = np.float32(0)
    for group in range(GROUPS):
        expected += np.float32(2.0 ** -(group % 23) + group)
    assert check(statement + afterwards, "gfx942", "--threads", "4")["findings"] == []
    assert np.load(tmp_path / "out.npy").view(np.float32)[0] == expected


def test_an_undefined_value_passes_through_atomics(check):
    statement = """uint x = group; for (int k = 0; k < 3000; ++k) x = x * x + k; fresh[25600 + i] = x;
                   if (l == 0 && group < 8) atomic_xchg(out + group, fresh[0]);
                   if (l == 0 && group >= 192) atomic_add(out + group - 192, 1)"""
    [finding] = check(statement, "gfx942", "--threads", "4", status=1)["findings"]
    assert (finding["kind"], finding["count"]) == ("uninitialised-read", 8)


def test_one_wave_opens_the_barrier_alone(check):
    statement = """tile[l % 32] = l; __asm volatile("s_wait_dscnt 0\\n .rept 4\\n s_barrier_signal -1\\n .endr\\n"
                   ".rept 4\\n s_barrier_wait -1\\n .endr" ::: "memory")"""
    assert "lds-race" in {finding["kind"] for finding in check(statement, "gfx1201", status=1)["findings"]}


def test_a_barrier_opens_before_some_waves_have_started(check):
    statement = """if (__builtin_amdgcn_readfirstlane(l) == 32)
                     __asm volatile(".rept 3\\n s_barrier_signal -1\\n .endr\\n s_barrier_wait -1")"""
    assert [finding["kind"] for finding in check(statement, "gfx1201")["findings"]] == ["barrier-divergence"]


def test_a_wave_reads_its_own_atomic(check, tmp_path):
    check("atomic_add(out + i, 5); if (late) out[i] = 2 * *(volatile global int*)(out + i)", "gfx942")
    assert np.load(tmp_path / "out.npy").tolist() == [(i + 5) << (i // BLOCK == LATE) for i in range(ITEMS)]


@pytest.mark.parametrize("gpu", ["gfx942", "gfx1100", "gfx1201"])
def test_accesses_are_compiled(check, tmp_path, monkeypatch, gpu):
    monkeypatch.setenv("LANEWISE_DUMP", str(tmp_path / "dump"))
    check("tile[l] = in[i]; BARRIER; out[i] = tile[l ^ 64]", gpu, "--engine", "jit")
    compiled = "".join(path.read_text() for path in (tmp_path / "dump").glob("*.ir"))
    assert all(name in compiled for name in ("global_load", "ds_", "s_barrier", "global_store"))
    assert np.load(tmp_path / "out.npy").tolist() == [i ^ 64 for i in range(ITEMS)]
