"""LLVM pads matrix instructions with just the wait states they need: its code must pass, but not with one fewer."""

import re
import subprocess

import pytest

CDNA1 = """f32_4x4x1f32 float float float4, f32_16x16x4f32 float float float4, f32_32x32x2f32 float float float16,
f32_4x4x4f16 half4 half4 float4, f32_16x16x4f16 half4 half4 float16, f32_16x16x16f16 half4 half4 float4,
f32_32x32x8f16 half4 half4 float16, i32_16x16x4i8 int int int16"""
CDNA2 = CDNA1 + ", f64_4x4x4f64 double double double, f64_16x16x4f64 double double double4"
CDNA3 = CDNA2 + ", i32_16x16x32_i8 long long int4, f32_32x32x16_fp8_fp8 long long float16"
PRODUCTS = {
    "gfx908": CDNA1,
    "gfx90a": CDNA2,
    "gfx942": CDNA3 + ", f32_16x16x8_xf32 float2 float2 float4",
    "gfx950": CDNA3 + ", f32_16x16x32_f16 half8 half8 float4, i32_32x32x32_i8 int4 int4 int16",
}
KERNEL = """kernel void {name}(global {c}* out, global {a}* a, global {b}* b) {{
  {c} d = __builtin_amdgcn_mfma_{name}(*a, *b, out[__builtin_amdgcn_workitem_id_x()], 0, 0, 0);
  d = __builtin_amdgcn_mfma_{name}(*a, *b, d, 0, 0, 0);
  out[__builtin_amdgcn_workitem_id_x()] = d * d;
}}
"""


@pytest.mark.parametrize("target", PRODUCTS)
def test_matrix_wait_states(lanewise, target):
    products = [dict(zip(["name", "a", "b", "c"], words.split())) for words in PRODUCTS[target].split(",")]
    source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n" + "".join(KERNEL.format(**each) for each in products)
    command = f"clang-22 -x cl -O2 -S -nogpulib --target=amdgcn-amd-amdhsa -mcpu={target} - -o -".split()
    text = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    for name in (product["name"] for product in products):
        launch = ["check", "-", "--gpu", target, "--kernel", name, *["--arg", "zeros:u32:1024"] * 3]
        lanewise(*launch, stdin=text)
        body = re.search(rf"^{name}:.*?s_endpgm", text, re.M | re.S)
        nop = re.compile(r"s_nop (\d+)").search(text, text.rindex("v_mfma", *body.span()), body.end())
        shorter = text[: nop.start()] + (f"s_nop {int(nop[1]) - 1}" if nop[1] != "0" else "") + text[nop.end() :]
        [finding] = lanewise.report(*launch, stdin=shorter, status=1)["findings"]
        assert (finding["kind"], finding["missing"]) == ("missing-nop", 1), name
