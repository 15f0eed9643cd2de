"""The folders are those that docs/architecture.md lists, and they depend one way. The compiler would allow any."""

import re

import pytest

from support.command import ROOT

SOURCE = ROOT / "src"
TABLE = (ROOT / "docs/architecture.md").read_text().partition("## The folders of `src/`")[2].partition("\n## ")[0]
FOLDERS = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]*", TABLE, re.M)))


def linked(folder):
    """The folders that its CMakeLists.txt names, and theirs in turn."""
    text = (SOURCE / folder / "CMakeLists.txt").read_text()
    words = " ".join(re.findall(r"\bUSES ([a-z ]+)", text) + re.findall(r"\blanewise_(\w+)", text)).split()
    direct = set(words) & set(FOLDERS) - {folder}
    return direct.union(*map(linked, direct))


def test_the_table_has_every_folder():
    assert sorted(FOLDERS) == sorted(path.name for path in SOURCE.iterdir() if path.is_dir())


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_uses_only_those_above_it(folder):
    allowed = linked(folder)
    assert allowed <= set(FOLDERS[:FOLDERS.index(folder)])
    for path in [*(SOURCE / folder).rglob("*.h"), *(SOURCE / folder).rglob("*.cpp")]:
        assert set(re.findall(r'^#include "([\w.]+)/', path.read_text(), re.M)) <= allowed | {folder}, path
