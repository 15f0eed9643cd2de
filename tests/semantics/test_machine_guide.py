"""The snippets in docs/machine.md give what the page says."""
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SNIPPETS = re.findall(r"```sh\n(.*?)\n# gives (.*?)\n```", (ROOT / "docs/machine.md").read_text(), re.S)


def test_every_block_says_what_it_gives():
    assert len(SNIPPETS) == (ROOT / "docs/machine.md").read_text().count("```sh") > 0


@pytest.mark.parametrize("command, gives", SNIPPETS, ids=[gives for _, gives in SNIPPETS])
def test_snippet(command, gives):
    path = f"{ROOT / 'build/bin'}:{os.environ['PATH']}"
    command = command.replace("lanewise run", "lanewise run --json -")
    output = subprocess.check_output(command, shell=True, env={**os.environ, "PATH": path})
    registers = json.loads(output)["registers"]
    for name, lane, expected in re.findall(r"(\w+)(?:\[(\d+)\])?=(\w+)", gives):
        actual = registers[name][int(lane)] if lane else registers[name]
        assert int(str(actual), 0) == int(expected, 0), name
