"""What `make test-packages` runs, on the packages that `make package` has built."""

import json
import os
import pty
import re
import select
import shutil
import subprocess
from pathlib import Path

import pytest

from package import installations
from package.installations import built, hiding
from support.command import ROOT, args

PROJECT = Path(__file__).parent / "project"
VERSION = re.search(r"project\(lanewise VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
SAXPY = ["--block", "4", *args("y=iota:f32:4", "iota:f32:4", "f32:2.5", "u32:4"), "--print", "y"]
SAXPY_RESULT = r"0\s+3\.5\s+7\s+10\.5"
WAYS = {"dpkg": installations.with_dpkg, "unpacked": installations.unpacked_deb, "wheel": installations.from_wheel,
        "git": installations.from_git}


def only(*ways):
    return pytest.mark.parametrize("installed", ways, indirect=True)


@pytest.fixture(scope="module")
def made():
    folders = {}
    yield folders
    for folder, _ in folders.values():
        shutil.rmtree(folder)


@pytest.fixture
def installed(request, made, tmp_path_factory, tmp_path, monkeypatch):
    way = request.param
    if way == "dpkg" and os.geteuid() != 0:
        pytest.skip("dpkg needs root")
    monkeypatch.chdir(tmp_path)
    if way not in made:
        folder = tmp_path_factory.mktemp(way)
        made[way] = folder, WAYS[way](folder)
    return made[way][1]


@only(*WAYS)
def test_runs_a_kernel_from_source(installed):
    assert installed.run("ls", "-A", ROOT) == ""
    assert installed.run("lanewise", "--version") == f"lanewise {VERSION}\n"
    assert re.search(SAXPY_RESULT, installed.run("lanewise", "run", installed.examples / "saxpy.cl", *SAXPY))


@pytest.fixture(scope="module")
def hip_program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hip")
    shutil.copy(PROJECT / "reverse.cc", folder)
    subprocess.run(["/usr/bin/hipcc", "--offload-arch=gfx90a", "reverse.cc", "-o", "reverse"], cwd=folder, check=True)
    return folder / "reverse"


@only(*WAYS)
def test_runs_a_hip_program(installed, hip_program):
    assert "reversed" in installed.run("lanewise", "run", "--json", "report.json", "--", hip_program)
    assert len(json.loads(Path("report.json").read_text())["launches"]) == 1


@only(*WAYS)
def test_python_runs_a_kernel(installed):
    script = """
import importlib.metadata, sys
import lanewise, numpy
assert lanewise.__file__.startswith(sys.argv[1])
assert importlib.metadata.version("lanewise") == lanewise.version() == sys.argv[3]
y = numpy.arange(4, dtype="f4")
lanewise.Gpu("mi300x").load(sys.argv[2]).saxpy[1, 4](y, y.copy(), 2.5, 4)
print(y.tolist())
"""
    printed = installed.run(installed.python, "-c", script, installed.prefix, installed.examples / "saxpy.cl", VERSION)
    assert printed == "[0.0, 3.5, 7.0, 10.5]\n"
    assert installed.run(installed.python, "-m", "lanewise", "--version") == f"lanewise {VERSION}\n"


@only("wheel")
def test_a_program_inherits_nothing_from_pips_script(installed):
    show = ["sh", "-c", "grep SigIgn /proc/self/status; echo locale=$LC_CTYPE."]
    assert installed.run("env", "LANG=C", *show) in installed.run("env", "LANG=C", "lanewise", "run", "--", *show)


@only(*WAYS)
def test_pytest_finds_the_plugin(installed):
    assert "lanewise/pytest_plugin.py" in installed.run(installed.python, "-m", "pytest", "--fixtures")


@only(*WAYS)
def test_a_code_object_needs_no_compiler(installed):
    source = installed.examples / "saxpy.cl"
    text = installed.run("cat", source)
    Path("saxpy.cl").write_text(text.replace("get_global_id(0)", "__builtin_amdgcn_workitem_id_x()"))
    installed.run("clang-22", "--target=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-nogpulib", "-O2", "-c", "saxpy.cl")
    no_llvm = hiding(*Path("/usr/lib").glob("llvm-*"))
    no_llvm += [["mount", "--bind", "/dev/null", path] for path in Path("/usr/lib").glob("*/libLLVM*")
                if not path.is_symlink() and "llvm-" not in path.parent.name]
    assert "needs clang 22" in installed.run("lanewise", "run", source, *SAXPY, mounts=no_llvm, status=2)
    printed = installed.run("lanewise", "run", "saxpy.o", "--engine", "jit", *SAXPY, mounts=no_llvm)
    assert re.search(SAXPY_RESULT, printed)
    assert "961" in installed.run("lanewise", "run", "-", "--set", "v0=lane", stdin="v_mul_u32_u24 v1, v0, v0",
                                  mounts=no_llvm)


@only("wheel")
def test_the_wheel_carries_the_libraries_that_a_system_may_lack(installed, hip_program):
    names = [path.name for path in installed.prefix.glob("lib/*/*/lanewise/_bundled/lib/lanewise/*")]
    assert any(name.startswith("libfmt") for name in names)
    lacking = [["mount", "--bind", "/dev/null", path] for name in names for path in Path("/usr/lib").glob(f"*/{name}")]
    assert "reversed" in installed.run("lanewise", "run", "--", hip_program, mounts=lacking)
    installed.run(installed.python, "-c", "import lanewise; lanewise.Gpu()", mounts=lacking)


@only("dpkg", "unpacked")
def test_a_cmake_project_links_with_the_library(installed):
    installed.run("cmake", "-S", installed.examples / "cmake", "-B", "saxpy", "-G", "Ninja")
    installed.run("cmake", "--build", "saxpy")
    assert "y[1000] = 2500\n" in installed.run("saxpy/saxpy")


@only("dpkg", "unpacked")
def test_pkg_config_finds_the_library(installed):
    assert installed.run("pkg-config", "--modversion", "lanewise") == f"{VERSION}\n"
    flags = installed.run("pkg-config", "--cflags", "--libs", "lanewise")
    installed.run("sh", "-c", f'cc "$0" -o saxpy {flags}', installed.examples / "saxpy.c")
    assert "y[1000] = 2500\n" in installed.run("env", f"LD_LIBRARY_PATH={installed.prefix}/lib", "./saxpy")


@only("dpkg", "wheel")
def test_man_finds_the_page(installed):
    page = installed.run("man", "--warnings", "lanewise")
    assert page.startswith("LANEWISE(1)") and "warning:" not in page
    assert "echo 'v_mul_u32_u24 v1, v0, v0' | lanewise run - --set v0=lane" in page


@only("unpacked")
def test_the_manuals_links_and_licences_are_installed(installed):
    manual = installed.examples.parent
    for page in manual.rglob("*.md"):
        for link in re.findall(r"\]\(([\w./-]+\.\w+)[#)]", page.read_text()):
            assert (page.parent / link).exists(), f"{page} links to {link}"
    notices = (manual / "copyright").read_text()
    for name in ["MIT License", "LLVM Exceptions", "University of Cincinnati", "Niels Lohmann"]:
        assert name in notices


def test_apt_can_meet_the_dependencies_and_none_is_a_compiler():
    subprocess.run(["apt-get", "install", "--simulate", built("*.deb")], check=True)
    depends = subprocess.check_output(["dpkg-deb", "--field", built("*.deb"), "Depends"], text=True)
    assert "libc6" in depends and "python3-numpy" in depends and not re.search("clang|llvm", depends)


@only("dpkg")
def test_purging_leaves_nothing(installed, tmp_path):
    system = installations.with_dpkg(tmp_path)
    system.run(system.python, "-c", "import lanewise")
    assert list((tmp_path / "upper/usr").rglob("*lanewise*"))
    system.run("dpkg", "--purge", "lanewise")
    assert not list((tmp_path / "upper/usr").rglob("*lanewise*"))


def converse(installed, shell, lines):
    """Types each line at a terminal, once the shell has shown its prompt."""
    terminal, theirs = pty.openpty()
    process = subprocess.Popen(["setsid", "--ctty", *installed.command(*shell)], stdin=theirs, stdout=theirs,
                               stderr=theirs, env=installed.environment())
    try:
        for number, line in enumerate(lines):
            os.write(terminal, f"{line}; printf 'done%s\\n' {number}\n".encode())
            shown = b""
            while f"done{number}".encode() not in shown:
                assert select.select([terminal], [], [], 120)[0], shown
                shown += os.read(terminal, 4096)
    finally:
        process.kill()
        process.wait()
        os.close(terminal)
        os.close(theirs)


SHELLS = {
    "bash": (["bash", "--norc"], "source /usr/share/bash-completion/bash_completion; "
                                 "source '{}/share/bash-completion/completions/lanewise'"),
    "zsh": (["zsh", "-f"], "bindkey -e; fpath+=('{}/share/zsh/site-functions'); autoload compinit; compinit -u"),
    "fish": (["fish", "--private"], "source '{}/share/fish/vendor_completions.d/lanewise.fish'"),
}
COMPLETIONS = {
    "insp": "inspect",
    "check --sar": "check --sarif",
    "run --engine int": "run --engine interpreter",
    "run --gpu=rx7900xt": "run --gpu=rx7900xtx",
    "check --only lds-race,missing-w": "check --only lds-race,missing-wait",
    "run my": "run my data.npy",
    "run --save y=val": "run --save y=values.npy",
    "run --arg y=@val": "run --arg y=@values.npy",
    "run --gpu=mi300x -- rocminf": "run --gpu=mi300x -- rocminfo",
}


@only("wheel")
@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(installed, shell):
    command, set_up = SHELLS[shell]
    Path("my data.npy").touch()
    Path("values.npy").touch()
    home, end = "\x01", "\x05"
    lines = [f"lanewise {typed}\t{home}echo {end} >>completed" for typed in COMPLETIONS]
    converse(installed, command, [set_up.format(installed.prefix), *lines])
    assert Path("completed").read_text().splitlines() == [f"lanewise {line}" for line in COMPLETIONS.values()]


@only("unpacked")
def test_the_ci_recipe_passes_a_sound_project_and_fails_a_slower_or_racing_one(installed):
    shutil.copytree(PROJECT, ".", dirs_exist_ok=True)
    script, source = Path("ci/gpu.sh"), Path("reverse.cc")
    script.parent.mkdir()
    script.write_text(re.search(r"```sh\n(set -e.*?)```", (ROOT / "docs/install.md").read_text(), re.DOTALL)[1])
    sound = source.read_text()

    def findings():
        return json.loads(Path("lanewise.sarif").read_text())["runs"][0]["results"]

    installed.run("sh", script, "--save-baseline")
    installed.run("sh", script)
    assert findings() == []

    source.write_text(sound.replace("kReversals = 1", "kReversals = 31"))
    assert "slower" in installed.run("sh", script, status=1)
    assert findings() == []

    source.write_text(sound.replace("// everyone has read", "staged[0] = threadIdx.x;"))  # the result is still right
    installed.run("sh", script, status=1)
    [race] = findings()
    assert race["ruleId"] == "lds-race"
    assert race["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].endswith("reverse.cc")
