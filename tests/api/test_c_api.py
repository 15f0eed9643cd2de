"""The C API, from C. tests/python covers the rest of it."""

import re
import subprocess
from pathlib import Path

import pytest

from support.command import PROGRAM, ROOT

LIBRARY = Path(PROGRAM).parents[1] / "lib/liblanewise.so"


def run_c(source, folder, language="c", standard="c99"):
    subprocess.run(["clang++-22", "-x", language, f"-std={standard}", "-pedantic", "-Wall", "-Wextra", "-Werror",
                    source, f"-I{ROOT}/include", f"-L{LIBRARY.parent}", f"-Wl,-rpath,{LIBRARY.parent}", "-llanewise",
                    "-o", folder / "program"], check=True)
    return subprocess.run(folder / "program", capture_output=True, text=True, timeout=120, cwd=folder)


@pytest.mark.parametrize("language, standard", [("c", "c99"), ("c++", "c++11")])
def test_the_example(tmp_path, language, standard):
    done = run_c(ROOT / "examples/saxpy.c", tmp_path, language, standard)
    assert (done.returncode, done.stderr) == (0, "")
    assert re.fullmatch(r"y\[1000\] = 2500\nmodelled time: [1-9][\d.]+ us\n", done.stdout)


def test_errors_are_values_and_nothing_is_printed(tmp_path):
    done = run_c(Path(__file__).with_name("errors.c"), tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_the_library_exports_the_header_and_no_more():
    declared = re.findall(r"^LANEWISE_[^(\n]*\b(lanewise_\w+)\(", (ROOT / "include/lanewise.h").read_text(), re.M)
    exported = subprocess.check_output(["nm", "--dynamic", "--defined-only", "--just-symbols", LIBRARY], text=True)
    assert sorted(exported.split()) == sorted(declared)


def test_the_library_has_a_versioned_name_and_its_own_llvm():
    dynamic = subprocess.check_output(["readelf", "--dynamic", LIBRARY], text=True)
    assert "[liblanewise.so.0]" in dynamic and "LLVM" not in dynamic
