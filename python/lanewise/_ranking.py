"""What a sweep tries, and what it finds."""

import html
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, overload

from ._errors import Error, InputError


@dataclass(frozen=True)
class Variant:
    """One card, one value for each macro, and one block. `variant["TILE"]` is that macro's value."""

    gpu: str
    defines: Mapping[str, Any]
    block: tuple[int, ...]  # empty if the sweep leaves it to the kernel

    def __getitem__(self, macro: str) -> Any:
        return self.defines[macro]

    def __hash__(self) -> int:
        return hash((self.gpu, frozenset(self.defines), self.block))

    def __str__(self) -> str:
        block = ["block " + "x".join(map(str, self.block))] if self.block else []
        return " ".join([*(f"{name}={value}" for name, value in self.defines.items()), *block])


@dataclass(frozen=True)
class Result:
    """`seconds` and `cycles` are modelled, and there only if `status` is "ok". Else `message` says what happened."""

    variant: Variant
    status: Literal["ok", "wrong", "failed"]
    seconds: float | None = None
    cycles: int | None = None
    bottleneck: str = ""
    message: str = ""


class Ranking(Sequence[Result]):
    """Card by card, the fastest first and the failures last. Ties keep the order of the sweep."""

    def __init__(self, results: Iterable[Result]) -> None:
        self._results = list(results)
        cards = list(dict.fromkeys(each.variant.gpu for each in self._results))
        self._results.sort(key=lambda each: (cards.index(each.variant.gpu), each.status != "ok", each.seconds or 0))

    @overload
    def __getitem__(self, index: int) -> Result: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[Result]: ...

    def __getitem__(self, index: int | slice) -> Result | Sequence[Result]:
        return self._results[index]

    def __len__(self) -> int:
        return len(self._results)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ranking) and self._results == other._results

    def __repr__(self) -> str:
        rows = list(self._rows())
        gpu, rank, time, variant = (max(len(row[column]) for row in rows) for column in range(4))
        return "\n".join(f"{a:{gpu}}  {b:>{rank}}  {c:>{time}}  {d:{variant}}  {e}".rstrip() for a, b, c, d, e in rows)

    def _repr_html_(self) -> str:
        rows = ("".join(f"<{'td' if index else 'th'}>{html.escape(cell)}" for cell in row)
                for index, row in enumerate(self._rows()))
        return f"<table><tr>{'<tr>'.join(rows)}</table>"

    @property
    def failures(self) -> list[Result]:
        return [each for each in self if each.status != "ok"]

    def on(self, gpu: str) -> "Ranking":
        """One card's part, by the name that the sweep was given."""
        if not (found := [each for each in self if each.variant.gpu == gpu]):
            raise InputError(f"the sweep has no results on {gpu}")
        return Ranking(found)

    def best(self, gpu: str | None = None) -> Result:
        """The fastest correct variant on that card, or on any."""
        tried = self if gpu is None else self.on(gpu)
        if not (correct := [each for each in tried if each.status == "ok"]):
            raise Error("no variant gave the right result" + (f"; the first: {tried[0].message}" if tried else ""))
        return min(correct, key=lambda each: each.seconds or 0)

    def _rows(self) -> Iterator[tuple[str, str, str, str, str]]:
        yield "GPU", "Rank", "Modelled time", "Variant", "Bottleneck, or what went wrong"
        ranks: dict[str, int] = {}
        for each in self:
            gpu = each.variant.gpu
            ranks[gpu] = ranks.get(gpu, 0) + 1
            if each.seconds is None:
                lines = each.message.splitlines() or [""]
                yield gpu, "", each.status, str(each.variant), next((x for x in lines if "error: " in x), lines[0])
            else:
                yield gpu, str(ranks[gpu]), f"{each.seconds * 1e6:,.2f} us", str(each.variant), each.bottleneck
