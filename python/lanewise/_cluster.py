"""Runs a sweep's trials on Dask, where the large arrays that they all share go to each worker only once."""

import concurrent.futures
import contextlib
import dataclasses
import importlib
import uuid
from collections.abc import Iterable
from typing import Any

import numpy

from ._ranking import Result
from ._trial import Trial

distributed: Any = importlib.import_module("distributed")  # so that a user's type checker need not read all of Dask
_LEAST_SHARED_BYTES = 1 << 20


class _Arrays(distributed.WorkerPlugin):  # type: ignore[misc]
    """Dask gives a plugin to each worker, also to one that joins later. What is scattered would die with its worker."""

    def __init__(self, arrays: dict[int, Any]) -> None:
        self.arrays = arrays


@dataclasses.dataclass(frozen=True)
class _Shared:
    """Stands for one of those arrays on the way to a worker."""

    plugin: str
    key: int

    def fetch(self) -> Any:
        return distributed.get_worker().plugins[self.plugin].arrays[self.key]


def _run(trial: Trial) -> Result:
    return trial.with_values(lambda each: each.fetch() if isinstance(each, _Shared) else each).run()


class Cluster:
    def __init__(self, client: Any, constants: Iterable[object]) -> None:
        self._client, self._executor = client, client.get_executor(pure=False)
        self._name = f"lanewise-{uuid.uuid4().hex}"
        self._arrays = {id(each): each for each in constants
                        if isinstance(each, numpy.ndarray) and each.nbytes >= _LEAST_SHARED_BYTES}
        if self._arrays:
            register = getattr(client, "register_plugin", None) or client.register_worker_plugin  # its older name
            register(_Arrays(self._arrays), name=self._name)

    def close(self) -> None:
        if self._arrays:
            with contextlib.suppress(Exception):  # a worker or the scheduler may be gone, and the results still stand
                self._client.unregister_worker_plugin(self._name)

    def submit(self, trial: Trial) -> tuple[concurrent.futures.Future[Result], int]:
        """Also gives the bytes that the trial carries itself."""
        light = trial.with_values(lambda each: _Shared(self._name, id(each)) if id(each) in self._arrays else each)
        return self._executor.submit(_run, light), light.nbytes
