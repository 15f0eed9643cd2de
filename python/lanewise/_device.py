"""An open GPU's handle. Whatever needs it holds on to it, so it closes only when nothing can use it."""

import concurrent.futures
import contextlib
import threading
import weakref
from collections.abc import Callable
from ctypes import c_uint64, c_void_p
from typing import TypeVar

from . import _native

_T = TypeVar("_T")


def on_collection(owner: object, function: Callable[..., object], *arguments: object) -> "weakref.finalize":
    finalizer = weakref.finalize(owner, function, *arguments)
    finalizer.atexit = False  # another thread may still be running a kernel then
    return finalizer


def _fulfil(future: concurrent.futures.Future[_T], work: Callable[[], _T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)
            del future


class Device:
    def __init__(self, name: str | None, options: list[str], always_check: bool) -> None:
        self.handle = c_void_p()
        _native.call("open", None if name is None else _native.encode(name), _native.option_list(options), self.handle)
        on_collection(self, _native.library().lanewise_close, self.handle)
        self.always_check = always_check
        self.has_page_bounds = "--bounds=page" in map(str.lower, options)

    def allocate(self, size: int, name: str, flags: int = 0) -> int:
        address = c_uint64()
        _native.call("allocate", self.handle, size, _native.encode(name), flags, address)
        return address.value

    def map(self, host: int, size: int, name: str, flags: int) -> int:
        address = c_uint64()
        _native.call("map", self.handle, host, size, _native.encode(name), flags, address)
        return address.value

    def free(self, address: int) -> None:
        _native.call("free", self.handle, address)

    def write(self, address: int, host: int, size: int) -> None:
        _native.call("write", self.handle, address, host, size)

    def read(self, host: int, address: int, size: int) -> None:
        _native.call("read", self.handle, host, address, size)

    def interruptibly(self, launch: Callable[[], _T]) -> _T:
        """Python handles signals only in the main thread, and between its calls, so that thread waits for another."""
        if threading.current_thread() is not threading.main_thread():
            return launch()
        future: concurrent.futures.Future[_T] = concurrent.futures.Future()

        try:
            threading.Thread(target=_fulfil, args=(future, launch), name="lanewise launch").start()
            while not concurrent.futures.wait([future], 0.1).done:  # a signal may have gone to another thread
                pass
            return future.result()
        finally:
            # The kernel must not outlive its arguments.
            while not future.cancel() and not future.done():
                with contextlib.suppress(KeyboardInterrupt):
                    _native.library().lanewise_interrupt(self.handle)
                    concurrent.futures.wait([future], 0.02)
            del future  # an exception's traceback would keep it, and the arguments, in a cycle
