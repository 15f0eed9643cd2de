"""Builds the wheel: the Python package, with what CMake builds in lanewise/_bundled.

LANEWISE_BUILD names a CMake build folder to use. Without it, one is made.
"""

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from setuptools import setup
from setuptools.command.install import install

ROOT = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("LANEWISE_BUILD", ROOT / "build-wheel")).resolve()
NATIVE_FILES = ["bin/lanewise", "lib/liblanewise.so.0", "lib/lanewise/*"]
# The wheel carries every other library that the binaries need.
SYSTEM_LIBRARIES = {"libc", "libm", "libgcc_s", "libstdc++", "libz", "libzstd"}


def version() -> str:
    return str(re.findall(r"^project\(lanewise VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text(), re.MULTILINE)[0])


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True)


def build_and_install(prefix: Path) -> None:
    if not (shutil.which("cmake") and shutil.which("ninja") and shutil.which("clang++-22")):
        packages = (ROOT / "tools/packages/build.txt").read_text().split()
        raise SystemExit(f"Building lanewise needs these Debian packages, or their equivalents: {' '.join(packages)}")
    if not (BUILD / "build.ninja").exists():
        run("cmake", "-S", ROOT, "-B", BUILD, "-G", "Ninja", "-DLANEWISE_TESTS=OFF")
    run("cmake", "--build", BUILD, "--target", "lanewise", "lanewise-library")
    run("cmake", "--install", BUILD, "--prefix", prefix, "--strip")


def libraries_to_carry(binary: Path) -> list[Path]:
    listing = subprocess.run(["ldd", binary], check=True, capture_output=True, text=True).stdout
    return [Path(path) for name, path in re.findall(r"(lib\S+?)\.so\S* => (/.*) \(", listing)
            if name not in SYSTEM_LIBRARIES]


class Install(install):
    """Lays out the wheel."""

    def run(self) -> None:
        super().run()
        native = Path(self.install_lib) / "lanewise/_bundled"
        with tempfile.TemporaryDirectory() as folder:
            prefix = Path(folder)
            build_and_install(prefix)
            for binary in [path for pattern in NATIVE_FILES for path in prefix.glob(pattern)]:
                self.place(binary, native / binary.relative_to(prefix))
                for library in libraries_to_carry(binary):
                    self.place(library, native / "lib/lanewise" / library.name)
            # Beside the environment's bin, where man and the shells look.
            shutil.copytree(prefix / "share", Path(self.install_data) / "share")

    @staticmethod
    def place(source: Path, destination: Path) -> None:
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, destination)


with tempfile.TemporaryDirectory() as scratch:  # not build/, which is CMake's, and where stale modules would linger
    setup(version=version(), cmdclass={"install": Install}, options={
        "build": {"build_base": scratch},
        "egg_info": {"egg_base": scratch},
        "bdist_wheel": {"plat_name": sysconfig.get_platform()},  # ctypes ties it to a platform, but to no one Python
    })
