"""The file: an old one opens, it is what the manual says, and a bad one is refused."""
import struct
from pathlib import Path

import numpy as np
import pytest

from capture.lwcap import Capture, bomb, digest, frame
from support.command import ENGINES, args

# Never write it anew: every release must open it. For gfx942, 100 work-items do out[i] = 3 * in[i] + 7, on in[i] = i.
VERSION_1 = Path(__file__).with_name("version1.lwcap")
RESULT = [3 * i + 7 for i in range(100)]


@pytest.mark.parametrize("engine", ENGINES)
def test_version_1_still_replays(lanewise, engine):
    report = lanewise.report("replay", VERSION_1, "--engine", engine, "--print", "out")
    assert report["buffers"][0]["values"] == RESULT
    assert (report["gpu"]["name"], report["launches"][0]["replay"]["identical"]) == ("mi300x", True)


def test_a_new_file_is_as_the_manual_says(lanewise):
    (lanewise.folder / "k.cl").write_text("kernel void k(global uint* x) { x[3000] = 5; }")
    before = np.zeros(3001, np.uint32)
    before[[0, 1]] = 8, 9
    np.save(lanewise.folder / "x.npy", before)
    lanewise("run", "k.cl", *args("@x.npy"), "--capture", ".")
    capture = Capture.read(lanewise.folder / "k-0.lwcap")
    index, region = capture.region("x")
    assert capture.code.startswith(b"\x7fELF") and (region["size"], region["stored_pages"]) == (12004, 1)
    assert [run[1:] for run in capture.runs if run[0] == index] == [(0, before[:1024].tobytes())]
    before[3000] = 5
    assert int(region["digest"], 16) == digest(int(region["address"], 16), before.tobytes())


def test_a_replay_that_differs_is_a_finding(lanewise):
    capture = Capture.read(VERSION_1)
    index, _ = capture.region("in")
    capture.runs = [(i, at, b"\1" + data[1:] if i == index else data) for i, at, data in capture.runs]
    capture.write(lanewise.folder / "changed")
    report = lanewise.report("replay", "changed", status=1)
    assert report["launches"][0]["replay"]["identical"] is False
    assert [finding["kind"] for finding in report["findings"]] == ["wrong-result"] * 2
    assert "'out'" in report["findings"][0]["message"] and "'in'" in report["findings"][1]["message"]
    capture = Capture.read(VERSION_1)
    capture.manifest["outcome"]["fault"] = {"kind": "trap", "pc": 0, "address": 2, "workgroup": [0, 0, 0], "wave": 0}
    capture.write(lanewise.folder / "changed")
    assert "ran to its end, but when captured it stopped with trap" in lanewise.error("replay", "changed", status=1)


def test_truncation_and_damage_are_refused(lanewise):
    whole = VERSION_1.read_bytes()
    for size in (5, 27, 28, 33, *range(200, len(whole), 400), len(whole) - 1):
        (lanewise.folder / "cut").write_bytes(whole[:size])
        assert "the capture cut is damaged: it is cut short" in lanewise.error("replay", "cut")
    for at in (*range(50, len(whole), 150), len(whole) - 1):
        (lanewise.folder / "bad").write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1:])
        assert "the capture bad is damaged" in lanewise.error("inspect", "bad")
    (lanewise.folder / "long").write_bytes(whole + b"more")
    assert "follows its end" in lanewise.error("run", "long")


def test_a_newer_version_is_named_and_new_keys_are_ignored(lanewise):
    capture = Capture.read(VERSION_1)
    capture.manifest["later"] = capture.manifest["options"]["--save"] = "out=unasked.npy"
    capture.write(lanewise.folder / "new", version=2)
    assert "version 2, and this lanewise reads version 1" in lanewise.error("replay", "new")
    capture.write(lanewise.folder / "new")
    lanewise("replay", "new")
    assert not (lanewise.folder / "unasked.npy").exists()


def test_bombs_are_refused(lanewise):
    def refusal(**frames):
        capture.write(lanewise.folder / "bomb", **frames)
        return lanewise.error("replay", "bomb")

    capture = Capture.read(VERSION_1)
    index, region = capture.region("out")
    assert "its manifest is larger than the limit" in refusal(manifest=bomb(b"", 64))
    assert "its code object is larger than the limit" in refusal(code=bomb(b"", 64))
    memory = bomb(struct.pack("<3Q", index, 0, 64 << 30), 64)
    assert "larger than it says" in refusal(memory=memory)
    region.update(address=hex(1 << 46), size=1 << 45, stored_pages=1 << 33)
    assert "unpacks to 32 TiB" in refusal(memory=memory)


@pytest.mark.parametrize("change, message", [
    (lambda c: c.manifest.pop("dispatch"), '"dimensions" needs'),
    (lambda c: c.manifest["dispatch"].update(block=[0, 1, 1]), "block is empty"),
    (lambda c: c.manifest["dispatch"].update(block=[70000, 1, 1]), '"block" needs'),
    (lambda c: c.manifest["dispatch"].update(descriptor="0x40"), "lacks its kernel"),
    (lambda c: c.region("in")[1].update(address=c.region("out")[1]["address"]), "overlaps"),
    (lambda c: c.region("in")[1].update(size=2**64 - 1), "outside the address space"),
    (lambda c: c.manifest["buffers"][0].update(shape=[101]), "not in its memory"),
    (lambda c: c.runs.reverse(), "out of order"),
    (lambda c: c.runs.append((99, 0, b"x")), "out of order"),
    (lambda c: c.runs.append((c.runs[-1][0], 4096, b"x")), "larger than it says"),
])
def test_a_file_that_contradicts_itself_is_refused(lanewise, change, message):
    capture = Capture.read(VERSION_1)
    change(capture)
    capture.write(lanewise.folder / "odd")
    error = lanewise.error("replay", "odd")
    assert "the capture odd is damaged" in error and message in error


def test_other_files_are_not_replayed(lanewise):
    (lanewise.folder / "other.zst").write_bytes(frame(b"text"))
    assert "other.zst is not a capture" in lanewise.error("replay", "other.zst")
