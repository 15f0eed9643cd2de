"""Runs each command in the tutorial. Every line that it shows of the output must come, in that order."""

import os
import re
import subprocess

import pytest

from support.command import PROGRAM, ROOT

BLOCKS = re.findall(r"```console\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
EXAMPLES = [example for block in BLOCKS for example in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]]


def test_the_tutorial_has_commands():
    commands = {re.search(r"lanewise (\w+)", example)[1] for example in EXAMPLES}
    assert commands >= {"trace", "debug", "pipeline", "matrix"}


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_command(example):
    command, *shown = example.replace("\\\n", " ").splitlines()
    typed = [line.removeprefix("(lanewise) ") for line in shown if line.startswith("(lanewise) ")]
    path = os.path.dirname(PROGRAM) + os.pathsep + os.environ["PATH"]
    done = subprocess.run(["bash", "-c", command], cwd=ROOT, env={**os.environ, "PATH": path}, input="\n".join(typed),
                          capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    printed = (line.split() for line in done.stdout.splitlines())
    for line in shown:
        assert line.strip() == "..." or line.split() in printed, f"{line}\nis not next in\n{done.stdout}"
