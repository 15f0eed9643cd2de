"""A sweep's default executor.

Unlike ProcessPoolExecutor, it neither forks a process that has threads nor imports the user's script again, and a
worker's death fails only the call that it was making.
"""

import concurrent.futures
import os
import pickle
import queue
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ._errors import Error

_START = "import sys; sys.path[:] = sys.argv[1:]; from lanewise._processes import serve; serve()"


def serve() -> None:
    """A worker's life. It ends with its standard input."""
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            try:
                answer = pickle.dumps((function(*arguments), None))
            except Exception as error:
                answer = pickle.dumps((None, error))
            sys.stdout.buffer.write(answer)
            sys.stdout.buffer.flush()


class LocalProcesses(concurrent.futures.ThreadPoolExecutor):
    """Each thread hands its call to a process."""

    def __init__(self) -> None:
        super().__init__(len(os.sched_getaffinity(0)), "lanewise sweep")
        self._idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()
        self._workers: list[subprocess.Popen[bytes]] = []
        self._is_ending = False
        # A worker that is stopped cannot remove its own files.
        self._scratch = tempfile.TemporaryDirectory(prefix="lanewise-", ignore_cleanup_errors=True)

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Any:  # type: ignore[override]
        return super().submit(self._call, function, arguments)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        """Whatever still runs is stopped."""
        self._is_ending = True
        super().shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.kill()
        super().shutdown()
        for worker in self._workers:
            with suppress(BrokenPipeError), worker:
                worker.kill()
        self._scratch.cleanup()

    def _worker(self) -> "subprocess.Popen[bytes]":
        with suppress(queue.Empty):
            while (worker := self._idle.get_nowait()).poll() is not None:
                pass
            return worker
        # In a session of its own, so that Ctrl-C goes to the sweep alone.
        worker = subprocess.Popen([sys.executable, "-c", _START, *sys.path], stdin=subprocess.PIPE,
                                  stdout=subprocess.PIPE, start_new_session=True,
                                  env={**os.environ, "TMPDIR": self._scratch.name})
        self._workers.append(worker)
        if self._is_ending:
            worker.kill()
        return worker

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        request, worker = pickle.dumps((function, arguments)), self._worker()
        assert worker.stdin and worker.stdout
        try:
            worker.stdin.write(request)
            worker.stdin.flush()
            result, error = pickle.load(worker.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            worker.kill()
            raise Error(f"its process ended with status {worker.wait()}") from None
        self._idle.put(worker)
        if error:
            raise error
        return result
