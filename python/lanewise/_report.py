"""A launch's report."""

import html
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ._files import replace_file


@dataclass(frozen=True)
class Finding:
    """A fault or a bug. Index it for its other keys in the JSON report, such as "lanes"."""

    kind: str
    message: str
    count: int
    _details: dict[str, Any] = field(repr=False, compare=False)

    def __getitem__(self, key: str) -> Any:
        return self._details[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._details)


class Report:
    """Index it for the keys of the JSON report. It prints as on the command line, and draws itself in a notebook."""

    def __init__(self, json_text: str, text: str, page: str) -> None:
        self._json, self._text, self._page = json_text, text, page
        self._data: dict[str, Any] = json.loads(json_text)

    def __getitem__(self, key: str) -> Any:
        return self._data[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._data)

    def __repr__(self) -> str:
        return self._text.rstrip()

    def _repr_html_(self) -> str:
        if not self._page:
            return f"<pre>{html.escape(self._text)}</pre>"
        # In a frame, the page and the notebook keep their styles and scripts to themselves.
        style = "width: 100%; height: 42em; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self._page)}"></iframe>'

    def as_dict(self) -> dict[str, Any]:
        """A copy of the JSON report."""
        return dict(json.loads(self._json))

    @property
    def findings(self) -> list[Finding]:
        return [Finding(each["kind"], each["message"], each["count"], each) for each in self._data.get("findings", [])]

    @property
    def warnings(self) -> list[str]:
        return list(self._data.get("warnings", []))

    @property
    def launch(self) -> dict[str, Any]:
        """Its one entry in "launches"."""
        return dict(self._data["launches"][0])

    @property
    def seconds(self) -> float:
        """Of a profile: the modelled time on the card."""
        return float(self._profiled("timing")["seconds"])

    @property
    def cycles(self) -> int:
        """Of a profile: the modelled cycles."""
        return int(self._profiled("timing")["cycles"])

    @property
    def counters(self) -> dict[str, int]:
        """Of a profile, under the hardware's names."""
        return dict(self._profiled("counters"))

    def save(self, path: str | os.PathLike[str]) -> None:
        """As JSON, or as a page if the name ends in .html."""
        is_page = os.fspath(path).lower().endswith((".html", ".htm"))
        page = self._page or f'<!doctype html><meta charset="utf-8">{self._repr_html_()}'
        replace_file(path, (page if is_page else self._json).encode())

    def _profiled(self, key: str) -> Any:
        if key not in self.launch:
            raise AttributeError(f"this report has no {key}: only kernel.profile[...] gives that")
        return self.launch[key]
