"""Expected cycles come from AMD's manuals and white papers, and from traces of real cards."""

import pytest

from support.browser import Page
from support.command import ROOT, args

EXAMPLES = ROOT / "examples/pipeline"
ARTICLE = "1 v_add_f32 v4 v0 v1\n2 v_fmac_f32 v2 v0 v1\n3 v_mul_f32 v2 v4 2.0\n4 v_sub_f32 v5 v4 v1\n"
CHAIN = "v_add_f32 v0, v0, v0\n"
DELAY = "s_delay_alu instid0(VALU_DEP_1)\n"


@pytest.fixture
def steps(lanewise):
    return lambda gpu, text, *more: lanewise.report("pipeline", "--gpu", gpu, "-", *more, stdin=text)["instructions"]


def issues(steps, prefix=""):
    return [step["issue"] for step in steps if step["text"].startswith(prefix)]


@pytest.mark.parametrize("gpu, wave_size, expected, stall", [
    ("gfx90a", 64, [0, 4, 8, 12], 0),
    ("gfx1010", 32, [0, 1, 5, 6], 3),
    ("gfx1030", 32, [0, 1, 5, 6], 3),
    ("gfx1010", 64, [0, 2, 5, 7], 1),
    ("gfx1030", 64, [0, 2, 5, 7], 1),
])
def test_the_four_instruction_example(steps, gpu, wave_size, expected, stall):
    got = steps(gpu, ARTICLE, "--wave-size", wave_size)
    assert issues(got) == expected
    assert [step["stall"] for step in got] == [0, 0, stall, 0]
    assert got[2]["causes"] == (["v4 from #1 v_add_f32"] if stall else [])


@pytest.mark.parametrize("gpu, text, expected", [
    ("gfx1030", "v_rcp_f32 v1, v0\nv_rcp_f32 v2, v0\nv_add_f32 v3, v0, v0", [0, 4, 5]),
    ("gfx900", "v_rcp_f32 v1, v0\nv_add_f32 v3, v0, v0", [0, 16]),
    ("gfx900", "v_mov_b32 v0, 0\ns_nop 2\nv_mov_b32 v1, 0", [0, 4, 16]),
    ("gfx1100", "v_mov_b32 v0, 0\ns_nop 2\nv_mov_b32 v1, 0", [0, 3, 6]),
    ("gfx1100", "v_add_f64 v[0:1], v[2:3], v[2:3]\nv_add_f64 v[4:5], v[2:3], v[2:3]", [0, 32]),
    ("gfx1100", "v_dual_mov_b32 v0, v4 :: v_dual_mov_b32 v1, v5\nv_mov_b32 v2, v4", [0, 1]),
    ("gfx90a", "v_mfma_f32_16x16x16f16 a[0:3], v[0:1], v[0:1], a[0:3]\nv_mov_b32 v4, 0\n"
               "v_mfma_f32_16x16x16f16 a[4:7], v[0:1], v[0:1], a[4:7]", [0, 4, 32]),
])
def test_rates(steps, gpu, text, expected):
    assert issues(steps(gpu, text)) == expected


def test_a_wave64_skips_a_half_without_active_lanes(steps):
    text = "v_add_f32 v1, v0, v0\nv_add_f32 v2, v0, v0"
    assert issues(steps("gfx1030", text, "--wave-size", 64, "--set", "exec=0xffffffff")) == [0, 1]


@pytest.mark.parametrize("gpu", ["gfx1100", "gfx1201"])
def test_s_delay_alu_costs_one_wave_nothing_and_lets_another_in(steps, gpu):
    plain, hinted = CHAIN * 3, CHAIN + (DELAY + CHAIN) * 2
    assert issues(steps(gpu, plain)) == issues(steps(gpu, hinted), "v_") == [0, 5, 10]
    two = ["--wave-count", 2, "--same-simd"]
    assert sorted(issues(steps(gpu, plain, *two))) == [0, 5, 10, 11, 16, 21]
    assert sorted(issues(steps(gpu, hinted, *two), "v_")) == [0, 1, 5, 6, 10, 11]


def test_the_sequencer_runs_fourteen_instructions_ahead(steps):
    sent = [step["sent"] for step in steps("gfx1100", CHAIN * 24)]
    assert sent[:14] == list(range(14))
    assert sent[-1] - sent[-2] == 5


@pytest.mark.parametrize("gpu", ["gfx90a", "gfx1030"])
def test_four_waves_fill_a_cu_or_a_wgp(lanewise, gpu):
    text = "".join(f"v_add_f32 v{1 + i % 8}, v0, v0\n" for i in range(100))
    one, four, five = (lanewise.report("pipeline", "--gpu", gpu, "-", "--wave-count", waves, stdin=text)["cycles"]
                       for waves in (1, 4, 5))
    assert four <= one + 3
    assert five > 1.9 * one


def test_on_gcn_scalar_code_takes_a_second_wave_to_keep_the_simd_busy(steps):
    assert issues(steps("r9-380", "v_mad_f32 v0, v1, v2, v0\n" * 4)) == [0, 4, 8, 12]
    text = (EXAMPLES / "scalar_mix.s").read_text()
    assert issues(steps("r9-380", text), "v_") == [0, 8, 16, 24]
    assert issues(steps("r9-380", text, "--wave-count", 2, "--same-simd"), "v_") == list(range(0, 32, 4))


def test_barriers_cost_at_256_work_items_and_vanish_at_64(lanewise):
    def barriers(items):
        report = lanewise.report("pipeline", EXAMPLES / "barriers.cl", "--gpu", "r9-380", f"-DITEMS={items}",
                                 "--wave-count", items // 64, *args(f"iota:u32:{items}"))
        return [step for step in report["instructions"] if step["text"] == "s_barrier"]

    assert barriers(64) == []
    assert len(barriers(256)) == 4 * 8
    assert all("barrier" in step["causes"][-1] for step in barriers(256) if step["wave"] == 3)


def test_one_wave_is_shown_unless_more_are_asked_for(lanewise, steps):
    assert [step["wave"] for step in steps("gfx90a", CHAIN, "--block", 256)] == [0]
    assert "--wave-count 4" in lanewise("pipeline", "--gpu", "gfx90a", "-", "--block", 256, stdin=CHAIN).stdout


def test_it_executes_loops(steps):
    got = steps("gfx900", "top: s_sub_u32 s0, s0, 1\ns_cmp_lg_u32 s0, 0\ns_cbranch_scc1 top", "--set", "s0=3")
    assert len(got) == 9
    assert got[3]["causes"] == ["the branch #3 s_cbranch_scc1"]


def test_a_wait_names_its_load_and_scalar_loads_return_out_of_order(steps):
    text = "s_load_dword s4, s[0:1], 0\ns_waitcnt lgkmcnt(0)\n" \
           "s_load_dword s5, s[0:1], 256\ns_load_dword s6, s[0:1], 4\ns_waitcnt lgkmcnt(1)"
    got = steps("gfx90a", text, "--set", "s[0:1]=zeros:u32:128")
    assert got[1]["causes"] == ["waits for #1 s_load_dword"]
    assert got[3]["complete"] == got[4]["issue"] < got[2]["complete"]


@pytest.mark.parametrize("shift, cycles", [(2, 2), (3, 4), (7, 64)])
def test_lds_bank_conflicts(steps, shift, cycles):
    text = f"v_lshlrev_b32 v1, {shift}, v0\nds_read_b32 v2, v1"
    assert steps("gfx90a", text, "--set", "v0=lane")[1]["busy"] == cycles


def test_the_terminal_diagram(lanewise):
    lines = lanewise("pipeline", "--gpu", "rdna2", "-", stdin=ARTICLE).stdout.splitlines()
    stalled = next(line for line in lines if "v_mul_f32" in line)
    assert "...#----" in stalled and stalled.endswith("v4 from #1 v_add_f32")


def test_the_page(lanewise, tmp_path):
    lanewise("pipeline", "--gpu", "rdna2", "-", "--html", "page.html", stdin=ARTICLE)
    with Page(tmp_path / "page.html") as page:
        assert page.eval("[...document.querySelectorAll('.why')].map(e => e.textContent)") == \
            ["", "", "v4 from #1 v_add_f32", ""]
        assert page.errors == [] and page.requests == []


def test_mistakes(lanewise):
    assert "--wave-count" in lanewise.error("pipeline", "-", "--wave-count", 1000, stdin=CHAIN)
    fault = lanewise.report("pipeline", "-", stdin="global_load_b32 v0, v[0:1], off", status=1)
    assert fault["findings"][0]["kind"] == "out-of-bounds" and "cycles" not in fault
