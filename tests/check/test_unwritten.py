"""Which bytes of device memory are unwritten is known across launches, copies and fills."""

from pathlib import Path

import pytest

from driver.stacks import DEBIAN, SDK, on, ready, run

SOURCE = Path(__file__).with_name("unwritten.hip")
WAYS = ["word", "byte", "far", "upload", "large-upload", "fill", "fill-bytes", "copy", "kernel-copy", "unaligned-copy",
        "transpose", "host", "host-bytes"]


def found(stack, gpu, way, gap, *options):
    program = ready(stack).compile(SOURCE, [gpu], "-O2")
    result = run("--gpu", gpu, "--ignore", "leak", *options, "--", program, way, gap, command="check")
    findings = [(each["kind"], each["kernel"].split("<")[0]) for each in result.report["findings"]]
    assert result.returncode == len(findings), result.stderr
    return findings


@pytest.mark.parametrize("way", WAYS)
@on((DEBIAN, "gfx90a"), (SDK, "gfx942"))
def test_one_element_is_left_out(stack, gpu, way):
    assert found(stack, gpu, way, 0) == []
    assert found(stack, gpu, way, 1) == [("uninitialised-read", "use")]


@pytest.mark.parametrize("way, options, severity", [
    ("workspace", [], "warning"),
    ("workspace", ["--kernel", "partial*"], "error"),
    *((f"workspace-{way}", [], "error") for way in ("used", "decides", "unread", "copied")),
])
@on((DEBIAN, "gfx90a"), (SDK, "gfx942"))
def test_undefined_padding_is_an_error_unless_it_is_dropped(stack, gpu, way, options, severity):
    program = ready(stack).compile(SOURCE, [gpu], "-O2")
    result = run("--gpu", gpu, "--ignore", "leak", *options, "--", program, way, 0, command="check")
    found = [(each["kind"], each["kernel"], each["severity"]) for each in result.report["findings"]]
    assert found == [("uninitialised-read", "partial_sums", severity)]
    assert result.returncode == (severity == "error")


def test_an_unchecked_launch_writes():
    assert found(DEBIAN, "gfx90a", "word", 0, "--kernel", "use*") == []
    assert found(DEBIAN, "gfx90a", "word", 1, "--kernel", "use*") == [("uninitialised-read", "use")]


@pytest.mark.parametrize("way", ["byte", "fill", "far"])
def test_a_capture_keeps_the_shadow(lanewise, tmp_path, way):
    for gap in 0, 1:
        found(DEBIAN, "gfx90a", way, gap, "--capture", tmp_path / str(gap))
        [capture] = (tmp_path / str(gap)).glob("use*")
        assert len(lanewise.report("check", capture, status=gap)["findings"]) == gap
    assert lanewise.report("replay", capture)["launches"][0]["replay"]["identical"]
