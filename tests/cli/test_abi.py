"""Compiled kernels that use the whole kernel ABI."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from harness import LIBCLC
from support.command import ENGINES, ROOT, TARGETS, args

SOURCE = Path(__file__).parent / "kernels/abi.cl"
PRELOAD = "-mllvm -amdgpu-kernarg-preload-count=8"
BUILDS = [(target, "") for target in TARGETS] + [
    ("gfx802", "-c"), ("gfx803", "-mcode-object-version=4"), ("gfx90a", "-mcode-object-version=4 -c"),
    ("gfx1030", "-mcode-object-version=5 -mwavefrontsize64"), ("gfx942", PRELOAD), ("gfx1100", "-O0 -c"),
    ("gfx1102", "-c"), ("gfx9-generic", ""), ("gfx11-generic", ""), ("gfx12-generic", "-c"),
]


def build(source, target, flags, output):
    command = ["clang-22", "-x", "cl", "-cl-std=CL2.0", "-O2", "--target=amdgcn-amd-amdhsa", f"-mcpu={target}", "-w"]
    command += ["-nogpulib", "-Xclang", "-mlink-builtin-bitcode", "-Xclang", LIBCLC]
    command += ["-include", ROOT / "src/toolchain/prelude.cl"]
    subprocess.run([*command, *flags.split(), source, "-o", output], check=True)
    return output


def expected_ids(size, block):
    position = np.stack(np.meshgrid(*(np.arange(n) for n in size[::-1]), indexing="ij")[::-1], -1).reshape(-1, 3)
    size, block = np.array(size), np.array(block)
    group, ones = position // block, np.ones_like(position)
    local_size = np.minimum(block, size - group * block)
    return np.hstack([position % block, group, local_size, ones * -(-size // block), 3 * ones[:, :1]])


@pytest.mark.parametrize("target, flags", BUILDS)
def test_abi(lanewise, tmp_path, target, flags):
    code = build(SOURCE, target, flags, tmp_path / "abi")
    i = np.arange(128)
    for engine in ENGINES:
        def run(kernel, *launch):
            lanewise("run", code, "--engine", engine, "--kernel", kernel, *launch, "--save", "0=out.npy")
            return np.load(tmp_path / "out.npy").tolist()

        ragged = ["--global-size", "13,7,5", "--block", "8,3,4"]
        assert run("ids", *ragged, *args("zeros:u32:455x13")) == expected_ids((13, 7, 5), (8, 3, 4)).tolist()
        if "version=4" not in flags:
            assert run("hidden", *ragged, *args("zeros:u32:10")) == [1, 2, 1, 8, 3, 4, 5, 1, 1, 3]
        sums = np.tile([2, 3, 5, 7], 32) + 100 + i % 32 * i
        assert run("globals", "--block", 128, *args("zeros:i32:128")) == sums.tolist()
        structure = args("zeros:f32:128", "u8:200", "{i8:-3,iota:f32:128,i16:5}", "f64:0.5")
        assert run("structure", "--block", 128, *structure) == (5 * i + 197.5).tolist()
        pointers = args("zeros:i32:128", "local:512", "local:i32:128")
        assert run("locals", "--block", 128, *pointers) == (1001001 * i[::-1]).tolist()


@pytest.mark.parametrize("target, flags", [(t, "") for t in TARGETS + ["gfx1102"]] + [("gfx1100", "-mwavefrontsize64")])
def test_occupancy_agrees_with_the_compiler(lanewise, tmp_path, target, flags):
    cases = [(v, s, 1, 256) for v in (10, 37, 70, 100, 130, 250) for s in (10, 78, 95)]
    cases += [(10, 10, lds, block) for lds in (1, 1500, 5000, 16000) for block in (64, 192, 1024)]
    source = tmp_path / "sizes.cl"
    source.write_text("".join(
        f"kernel __attribute__((reqd_work_group_size({block}, 1, 1))) void k{n}(global int* p) {{"
        f'volatile local int a[{lds}]; a[*p] = 1; __asm volatile("" ::: "v{v}", "s{s}"); }}\n'
        for n, (v, s, lds, block) in enumerate(cases)))
    assembly = build(source, target, flags + " -S", tmp_path / "sizes.s")
    stated = [int(waves) for waves in re.findall(r"; Occupancy: (\d+)", assembly.read_text())]
    kernels = lanewise.report("inspect", assembly)["kernels"]
    assert [kernel["occupancy"]["waves_per_simd"] for kernel in kernels] == stated
