"""Reads and writes capture files as docs/capture.md defines them, with none of lanewise's code."""
import ctypes
import dataclasses
import json
import struct
from ctypes import c_char_p, c_int, c_size_t, c_uint64

SIGNATURE = struct.pack("<II16s", 0x184D2A5C, 20, b"lanewise capture")
zstd, xxhash = ctypes.CDLL("libzstd.so.1"), ctypes.CDLL("libxxhash.so.0")
for function, result, arguments in [
    (zstd.ZSTD_findFrameCompressedSize, c_size_t, [c_char_p, c_size_t]),
    (zstd.ZSTD_decompress, c_size_t, [c_char_p, c_size_t, c_char_p, c_size_t]),
    (zstd.ZSTD_compress, c_size_t, [c_char_p, c_size_t, c_char_p, c_size_t, c_int]),
    (xxhash.XXH3_64bits, c_uint64, [c_char_p, c_size_t]),
]:
    function.restype, function.argtypes = result, arguments


def convert(function, data, room, *more):
    out = ctypes.create_string_buffer(room)
    size = function(out, room, data, len(data), *more)
    assert size <= room
    return ctypes.string_at(out, size)


def frame(data):
    return convert(zstd.ZSTD_compress, data, len(data) + 1024, 1)


def bomb(start, gibibytes):
    """A frame of `start` and then that many ones, in blocks of four bytes that each stand for 128 KiB (RFC 8878)."""
    def block(kind, size, content, last=0):
        return (size << 3 | kind << 1 | last).to_bytes(3, "little") + content
    ones = block(1, 128 << 10, b"\1") * (gibibytes << 13)
    return struct.pack("<IBB", 0xFD2FB528, 0, 7 << 3) + block(0, len(start), start) + ones + block(0, 0, b"", 1)


def digest(address, data):
    value, offset = 0, 0
    while offset < len(data):
        page = data[offset:offset + 4096 - (address + offset) % 4096]
        if any(page):
            value = xxhash.XXH3_64bits(struct.pack("<3Q", value, offset, xxhash.XXH3_64bits(page, len(page))), 24)
        offset += len(page)
    return value


@dataclasses.dataclass
class Capture:
    manifest: dict
    code: bytes
    runs: list  # of region, offset, bytes

    @classmethod
    def read(cls, path):
        data, frames = path.read_bytes(), []
        assert data[:28] == SIGNATURE + struct.pack("<I", 1)
        data = data[28:]
        while data:
            size = zstd.ZSTD_findFrameCompressedSize(data, len(data))
            frames.append(convert(zstd.ZSTD_decompress, data[:size], 16 << 20))
            data = data[size:]
        manifest, code, memory = frames
        runs = []
        while memory:
            region, offset, size = struct.unpack_from("<3Q", memory)
            runs.append((region, offset, memory[24:24 + size]))
            memory = memory[24 + size:]
        return cls(json.loads(manifest), code, runs)

    def write(self, path, version=1, **instead):
        memory = b"".join(struct.pack("<3Q", region, offset, len(data)) + data for region, offset, data in self.runs)
        parts = {"manifest": json.dumps(self.manifest).encode(), "code": self.code, "memory": memory}
        frames = [instead.get(name) or frame(data) for name, data in parts.items()]
        path.write_bytes(SIGNATURE + struct.pack("<I", version) + b"".join(frames))

    def region(self, name):
        return next((i, region) for i, region in enumerate(self.manifest["regions"]) if region["name"] == name)
