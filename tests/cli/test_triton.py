"""Kernels with Triton's metadata beside them. `make test-triton` tries those that Triton itself compiled."""
import collections
import functools
import json
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest

from lanewise import Gpu
from support.command import args

# As Triton writes a kernel: LDS of no stated size, no required block, and pointers after the user's arguments.
REVERSE = """
target triple = "amdgcn-amd-amdhsa"
@shared = external addrspace(3) global [0 x i32], align 16
define amdgpu_kernel void @reverse(ptr addrspace(1) %out, i32 %add APPENDED) "amdgpu-flat-work-group-size"="1,128" {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(3) @shared, i32 %i
  store i32 %i, ptr addrspace(3) %own
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %j = sub i32 127, %i
  %other = getelementptr i32, ptr addrspace(3) @shared, i32 %j
  %value = load i32, ptr addrspace(3) %other
  %sum = add i32 %value, %add
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %i
  store i32 %sum, ptr addrspace(1) %to
  ret void
}
"""
METADATA = {"target": {"backend": "hip", "arch": "gfx942", "warp_size": 64}, "num_warps": 2, "num_ctas": 1,
            "warp_size": 64, "shared": 512, "name": "reverse"}
NEWEST = {"triton_version": "3.6.0", "profile_scratch_size": 0}
ARGUMENTS = args("zeros:i32:128", "i32:1000")


@functools.cache
def code(pointers):
    text = REVERSE.replace("APPENDED", "".join(f", ptr addrspace(1) %scratch{i}" for i in range(pointers)))
    command = "clang-22 -x ir - -c -O2 -target amdgcn-amd-amdhsa -mcpu=gfx942 -nogpulib -o -".split()
    return subprocess.run(command, input=text.encode(), stdout=subprocess.PIPE, check=True).stdout


def write(folder, pointers=2, keys=NEWEST, **changes):
    (folder / "reverse.hsaco").write_bytes(code(pointers))
    (folder / "reverse.json").write_text(json.dumps({**METADATA, **keys, **changes}))


def assert_reverses(lanewise, *words):
    report = lanewise.report("check", *ARGUMENTS, *words, "--print", 0)
    assert report["launches"][0]["block"] == [128, 1, 1]
    assert report["buffers"][0]["values"] == list(range(1127, 999, -1))


@pytest.mark.parametrize("pointers, keys", [(0, {}), (1, {"triton_version": "3.3.1"}), (2, NEWEST)])
def test_each_triton_appends_its_own_pointers(lanewise, pointers, keys):
    write(lanewise.folder, pointers, keys)
    assert_reverses(lanewise, "reverse.hsaco")


def test_the_json_or_the_folder_will_do(lanewise):
    write(lanewise.folder)
    (lanewise.folder / "__grp__reverse.json").write_text('{"child_paths": {}}')
    assert_reverses(lanewise, "reverse.json")
    assert_reverses(lanewise, ".")
    compared = lanewise.report("compare", "reverse.json", "--gpu", "mi300x", "--gpu", "gfx942", *ARGUMENTS)
    assert len(compared["reports"]) == 2
    (lanewise.folder / "reverse.json").rename(lanewise.folder / "elsewhere")
    assert_reverses(lanewise, "reverse.hsaco", "--triton-metadata", "elsewhere")
    assert "Triton" in lanewise.error("run", ".")


def test_python_takes_the_compiled_kernel_or_its_file(tmp_path):
    write(tmp_path)
    keys = {**METADATA, **NEWEST, "target": SimpleNamespace(**METADATA["target"])}
    compiled = SimpleNamespace(asm={"hsaco": code(2)}, metadata=collections.namedtuple("Metadata", keys)(**keys))
    for source in (compiled, tmp_path / "reverse.hsaco"):
        Gpu("mi300x").load(source).reverse.check[(1,)](out := np.zeros(128, np.int32), 1000)
        assert out.tolist() == list(range(1127, 999, -1))


def test_inspect_shows_the_kernel_as_it_is_launched(lanewise):
    write(lanewise.folder)
    kernel, = lanewise.report("inspect", "reverse.hsaco")["kernels"]
    assert (len(kernel["arguments"]), kernel["static_lds_bytes"], kernel["required_block"]) == (2, 512, [128, 1, 1])


def test_scratch_that_the_kernel_uses_stays_an_argument(lanewise):
    write(lanewise.folder, profile_scratch_size=96)
    assert "96 bytes a workgroup: profile_scratch" in lanewise.error("run", "reverse.hsaco", *ARGUMENTS)
    assert_reverses(lanewise, "reverse.hsaco", "--arg", "zeros:u8:96")


def test_a_report_beside_the_code_is_not_metadata(lanewise):
    (lanewise.folder / "reverse.hsaco").write_bytes(code(0))
    lanewise("inspect", "reverse.hsaco", "--json", "reverse.json")
    assert_reverses(lanewise, "reverse.hsaco", "--block", 128, "--dynamic-lds", 512)


@pytest.mark.parametrize("changes, status, message", [
    ({"name": "other"}, 2, "describes a kernel 'other'"),
    ({"warp_size": 32}, 2, "waves of 32"),
    ({"num_warps": "four"}, 2, '"num_warps"'),
    ({"shared": -1}, 2, '"shared"'),
    ({"pointers": 0}, 2, "appends 2 pointers"),
    ({"target": {"backend": "cuda"}}, 2, "'cuda' backend"),
    ({"num_ctas": 2}, 3, "num_ctas"),
])
def test_metadata_that_does_not_fit_is_refused(lanewise, changes, status, message):
    write(lanewise.folder, **changes)
    error = lanewise.error("run", "reverse.hsaco", *ARGUMENTS, status=status)
    assert "reverse.json" in error and message in error
