"""Finds the command and the shared library."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_LIBRARY = "liblanewise.so.0"


def _prefix_of(program: str) -> Iterator[Path]:
    if found := shutil.which(program):
        prefix = Path(found).resolve().parent.parent
        if (prefix / "lib/lanewise").is_dir():  # pip's script of the same name has none, and would only lead back here
            yield prefix


def _prefixes() -> Iterator[Path]:
    yield _PACKAGE / "_bundled"
    yield from _prefix_of(os.environ.get("LANEWISE", ""))
    if _PACKAGE.parent.name == "python":  # a checkout
        yield _PACKAGE.parent.parent / "build"
    yield from _prefix_of("lanewise")


def _find(name: str) -> Path | None:
    return next((prefix / name for prefix in _prefixes() if (prefix / name).is_file()), None)


def library() -> Path | str:
    """Its path, or else its bare name, for the system's loader to look for."""
    return _find(f"lib/{_LIBRARY}") or _LIBRARY


def command() -> Path:
    if found := _find("bin/lanewise"):
        return found
    raise FileNotFoundError("cannot find the lanewise command: build it with `make`, or set LANEWISE to its path")
