"""The file from which a sweep resumes: a line of JSON that names the format, then one for each result."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any

from ._errors import InputError
from ._files import replace_file
from ._ranking import Result, Variant

_FORMAT, _VERSION = "lanewise-sweep", 1
_KEPT = [field.name for field in dataclasses.fields(Result) if field.name != "variant"]


def _parse(line: bytes) -> dict[str, Any]:
    """Empty for a line that an interruption cut short."""
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return entry if isinstance(entry, dict) else {}


def _is_whole(entry: dict[str, Any]) -> bool:
    if entry.get("status") == "ok":
        is_timed = isinstance(entry.get("seconds"), float) and isinstance(entry.get("cycles"), int)
    else:
        is_timed = entry.get("status") in ("wrong", "failed") and entry.get("seconds") is None
    return is_timed and all(isinstance(entry.get(key), str) for key in ("key", "bottleneck", "message"))


class Journal:
    def __init__(self, path: str | os.PathLike[str], retry_failed: bool) -> None:
        self._path = Path(path).absolute()
        if not self._path.exists() or self._path.stat().st_size == 0:
            replace_file(path, json.dumps({"format": _FORMAT, "version": _VERSION}).encode() + b"\n")
        with self._path.open("rb") as file:
            header = _parse(last := file.readline(4096))
            if header.get("format") != _FORMAT:
                raise InputError(f"{path} is not a sweep's journal, and was left as it is")
            if header.get("version") != _VERSION:
                raise InputError(f"{path} has version {header.get('version')}, but this lanewise reads {_VERSION}")
            self._entries = {}
            for last in file:
                if _is_whole(entry := _parse(last)) and not (retry_failed and entry["status"] == "failed"):
                    self._entries[entry["key"]] = entry
        if not last.endswith(b"\n"):
            self._append("")

    def find(self, key: str, variant: Variant) -> Result | None:
        entry = self._entries.get(key)
        return Result(variant, **{name: entry[name] for name in _KEPT if name in entry}) if entry else None

    def add(self, key: str, result: Result) -> None:
        entry = {"key": key, **vars(result.variant), **{name: getattr(result, name) for name in _KEPT}}
        self._append(json.dumps(entry, default=str))

    def _append(self, line: str) -> None:
        with self._path.open("a") as file:
            file.write(line + "\n")
