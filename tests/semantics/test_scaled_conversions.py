"""CDNA 4's v_cvt_scalef32 conversions, and matrix products at the edges of their formats."""

import numpy as np
import pytest

from semantics.memory_cases import f32
from semantics.minifloats import code_values
from semantics.test_memory import run_snippet
from support.command import ENGINES

SATURATE = "s_setreg_imm32_b32 hwreg(1, 23, 1), 1;"
NAN, INFINITY = 0x7fc00000, 0x7f800000


def first_lanes(program, target, registers, engine="interpreter"):
    report = run_snippet(program, target, registers, "--engine", engine)
    assert report["findings"] == []
    return {name: value[0] for name, value in report["registers"].items() if name[0] == "v" and name != "vcc"}


@pytest.mark.parametrize("program, registers, expected", [
    # The scale is 4 or a little more, of which only the exponent counts.
    ("v_cvt_scalef32_pk_fp8_f32 v0, v1, -v2, v3 op_sel:[0,0,0,1]", {"v1": f32(6), "v2": f32(4.25)}, [0xb83c5555]),
    ("v_cvt_scalef32_pk_fp8_f32 v0, v1, v2, v3", {"v1": f32(1856), "v2": f32(1860)}, [0x55557f7e]),
    (SATURATE + "v_cvt_scalef32_pk_fp8_f32 v0, v1, v2, v3", {"v1": INFINITY, "v2": NAN}, [0x55557f7e]),
    ("v_cvt_scalef32_pk_bf8_f16 v0, v1, v3", {"v1": 0xfc004400}, [0x5555fc3c]),
    ("v_cvt_scalef32_pk_fp4_f32 v0, v1, v2, v3 op_sel:[0,0,1,0]", {"v1": f32(10), "v2": f32(-99)}, [0x5555f455]),
    ("v_cvt_scalef32_pk_fp4_bf16 v0, v1, v3", {"v1": 0x3f804040}, [0x55555502]),
    ("v_cvt_scalef32_sr_fp8_f32 v0, v1, v2, v3 op_sel:[0,0,1,1]", {"v1": f32(4.125), "v2": 0xbfffffff}, [0x38555555]),
    ("v_cvt_scalef32_sr_fp8_f32 v0, v1, v2, v3", {"v1": f32(4.125), "v2": 0xc0000000}, [0x55555539]),
    ("v_cvt_scalef32_sr_pk_fp4_f16 v0, v1, v2, v3", {"v1": 0x45004500, "v2": 0x80000000}, [0x55555523]),
    ("v_cvt_scalef32_f32_bf8 v0, v1, v3 op_sel:[0,1,0]", {"v1": 0x00c10000}, [f32(-10)]),
    ("v_cvt_scalef32_f16_fp8 v0, v1, v3 op_sel:[1,0,1]", {"v1": 0x00003c00}, [0x46005555]),
    ("v_cvt_scalef32_pk_f32_fp8 v[0:1], v2, 0.5 op_sel:[1,0,0]", {"v2": 0x7e010000}, [f32(2 ** -10), f32(224)]),
    ("v_cvt_scalef32_pk_bf16_fp4 v0, v1, v3 op_sel:[1,1,0]", {"v1": 0xf1000000}, [0xc1c04000]),
    # The two sources take turns: 1, 0, 0, 0, 0, -7.5 and so on.
    ("v_cvt_scalef32_2xpk16_fp6_f32 v[0:5], v[16:31], v[32:47], 1.0", {"v16": f32(1), "v34": f32(-7.5)},
     [0xc0000008, 0xf]),
])
def test_conversion(program, registers, expected):
    after = first_lanes(program, "gfx950", {"v0": 0x55555555, "v3": f32(5), **registers})
    assert [after[f"v{n}"] for n in range(len(expected))] == expected


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", ["fp6", "bf6"])
def test_six_bit_codes_there_and_back(name, engine):
    codes = np.random.default_rng(0).permutation(32) * 2 + (name == "fp6")
    packed = sum(int(code) << 6 * n for n, code in enumerate(codes))
    registers = {f"v{n}": packed >> 32 * n & 0xffffffff for n in range(6)}
    after = first_lanes(f"v_cvt_scalef32_pk32_f32_{name} v[32:63], v[0:5], 2.0;"
                        f"v_cvt_scalef32_pk32_bf16_{name} v[16:31], v[0:5], 4.0;"
                        f"v_cvt_scalef32_pk32_{name}_bf16 v[8:13], v[16:31], 4.0", "gfx950", registers, engine)
    assert [after[f"v{32 + n}"] for n in range(32)] == [f32(2 * value) for value in code_values(name)[codes]]
    assert [after[f"v{8 + n}"] for n in range(6)] == list(registers.values())


TINY = {"v4": 0x00010001, "v5": 0x00010001, "v6": 0x3c003c00, "v7": 0x3c003c00}  # f16: A is 2^-24 and B is 1
ALL_ONES = {f"v{n}": 0xffffffff for n in range(8, 16)}


@pytest.mark.parametrize("target, program, registers, expected", [
    ("gfx942", "v_mfma_f32_16x16x16_f16 v[0:3], v[4:5], v[6:7], 0", TINY, f32(2 ** -20)),
    ("gfx90a", "v_mfma_f32_16x16x16f16 v[0:3], v[4:5], v[6:7], 0", TINY, 0),
    ("gfx942", "v_mfma_f32_16x16x4_f32 v[0:3], v4, v5, 0", {"v4": 1, "v5": f32(1)}, 4),
    ("gfx942", "s_setreg_imm32_b32 hwreg(1, 4, 2), 0; v_mfma_f32_16x16x4_f32 v[0:3], v4, v5, 0",
     {"v4": 1, "v5": f32(1)}, 0),
    ("gfx1100", "v_wmma_i32_16x16x16_iu8 v[0:7], v[8:11], v[12:15], v[0:7] clamp", {"v0": 0x7fffff00, **ALL_ONES},
     0x7fffffff),
    ("gfx1100", "v_wmma_i32_16x16x16_iu8 v[0:7], v[8:11], v[12:15], v[0:7]", {"v0": 0x7fffff00, **ALL_ONES},
     0x7fffff00 + 16 * 255 * 255),
    # EXEC does not count.
    ("gfx1100", "v_wmma_i32_16x16x16_iu4 v[0:7], v[8:9], v[12:13], 0", {"exec": 2, **ALL_ONES}, 16 * 15 * 15),
])
def test_product_at_the_edges(target, program, registers, expected):
    assert first_lanes(program, target, registers)["v0"] == expected
