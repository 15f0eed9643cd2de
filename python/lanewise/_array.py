"""Arrays that stay on the GPU between launches."""

import math
import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._device import Device, on_collection
from ._errors import InputError

Shape = SupportsIndex | Sequence[SupportsIndex]


def as_sizes(shape: Shape) -> tuple[int, ...]:
    return tuple(operator.index(size) for size in numpy.array(shape, dtype=object, ndmin=1))


def on_device(dtype: DTypeLike) -> numpy.dtype[Any]:
    """The type as a kernel sees it: little-endian."""
    native = numpy.dtype(dtype).newbyteorder("<")
    if native.hasobject:
        raise InputError("a kernel cannot take an array of Python objects")
    return native


class DeviceArray:
    """From Gpu.empty, Gpu.zeros, Gpu.to_device or Module.variable. It is in C order."""

    def __init__(self, device: Device, address: int, shape: tuple[int, ...], dtype: numpy.dtype[Any],
                 owner: object = None) -> None:
        self._device, self._address, self._shape, self._dtype, self._owner = device, address, shape, dtype, owner
        self._free = on_collection(self, device.free, 0 if owner else address)

    @classmethod
    def _allocate(cls, device: Device, shape: Shape, dtype: DTypeLike, name: str, flags: int) -> "DeviceArray":
        sizes, element = as_sizes(shape), on_device(dtype)
        size = math.prod(sizes) * element.itemsize
        if min(sizes, default=0) < 0 or size >= 2**63:
            raise InputError(f"an array cannot have the shape {sizes}")
        return cls(device, device.allocate(size, name, flags), sizes, element)

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, ptr={self.ptr:#x})"

    def __reduce__(self) -> Any:
        raise TypeError("a DeviceArray cannot be copied or pickled: use get()")

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a DeviceArray can only be copied to the host")
        return numpy.asarray(self.get(), dtype)

    @property
    def ptr(self) -> int:
        """Its address on the GPU."""
        return self._address

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> numpy.dtype[Any]:
        return self._dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def get(self) -> NDArray[Any]:
        """A copy on the host."""
        array = numpy.empty(self.shape, self.dtype)
        self._device.read(array.ctypes.data, self.ptr, self.nbytes)
        return array

    def set(self, values: ArrayLike) -> None:
        """Copies them in, converted and broadcast as by `array[...] = values`."""
        array = numpy.ascontiguousarray(numpy.broadcast_to(numpy.asarray(values, self.dtype), self.shape))
        self._device.write(self.ptr, array.ctypes.data, self.nbytes)

    def free(self) -> None:
        """Frees it now, and not when it is collected. A kernel's later access to it is a `use-after-free`."""
        self._free()
