"""`cmake --install`. The packages take longer: see checks.py."""

import subprocess
from pathlib import Path

from support.command import PROGRAM


def test_a_cmake_project_links_with_an_installation_that_has_moved(tmp_path):
    subprocess.run(["cmake", "--install", Path(PROGRAM).parents[1], "--prefix", tmp_path / "first"], check=True)
    prefix = (tmp_path / "first").rename(tmp_path / "with spaces")
    project, saxpy = prefix / "share/doc/lanewise/examples/cmake", tmp_path / "saxpy"
    subprocess.run(["cmake", "-S", project, "-B", saxpy, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}"], check=True)
    subprocess.run(["cmake", "--build", saxpy], check=True)
    assert "y[1000] = 2500\n" in subprocess.check_output([saxpy / "saxpy"], text=True)
