"""The manual is true: its commands run and print what it shows, its links lead somewhere, and it has every option."""

import doctest
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from docs.pages import PAGES, anchors, blocks, commands, help_examples, help_text, prose
from driver.stacks import DEBIAN
from support.command import PROGRAM, ROOT

PROMPT = "(lanewise) "
NOT_COMMANDS = {"text", "c", "cpp", "cmake", "asm", "json", "toml", "yaml"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
each_help = pytest.mark.parametrize("command", [[], *([name] for name in commands())], ids=lambda words: "".join(words))


def assert_shows(place, shown, printed):
    """Each line shown must come, in that order. Spacing is free, and `...` stands for any text."""
    lines = (" ".join(line.split()) for line in printed.splitlines())
    for line in shown.splitlines():
        if line.strip() not in ("", "..."):
            pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
            assert any(re.fullmatch(pattern, each) for each in lines), f"{place}:\n{line}\nis not next in\n{printed}"
    assert "lanewise: warning" in shown or "lanewise: warning" not in printed, f"{place}:\n{printed}"


def run_shell(block, script, shown):
    typed = "".join(line.removeprefix(PROMPT) for line in shown.splitlines(True) if line.startswith(PROMPT))
    done = subprocess.run(["bash", "-e", "-c", script], input=typed, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          encoding="utf-8", timeout=300)
    assert done.returncode == int(block.marks.get("status", 0)), f"{block.place}:\n{script}\n{done.stdout}"
    assert_shows(block.place, shown, done.stdout)


def assert_exists(place, runner):
    """`runner` is `make TARGET`, a file, or `FILE::TEST`."""
    if runner.startswith("make "):
        assert re.search(rf"^([\w-]+ )*{runner.split()[1]}[\w -]*:", (ROOT / "Makefile").read_text(), re.M), place
    else:
        path, _, test = runner.partition("::")
        assert (ROOT / path).is_file() and (not test or f"def {test}(" in (ROOT / path).read_text()), place


@pytest.fixture
def follow(tmp_path, monkeypatch, capfd):
    """Does what a page's blocks say, in a folder with `examples` and the `my-program` that docs/hip.md builds."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.path.dirname(PROGRAM), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    monkeypatch.syspath_prepend(ROOT / "python")
    variables = {"__name__": "__main__"}

    def follow_block(block):
        if "my-program" in block.text and not Path("my-program").exists():
            shutil.copy(DEBIAN.compile(ROOT / "examples/dot_product.hip", ["gfx90a"], "-g"), "my-program")
        if "run by" in block.marks:
            for runner in block.marks["run by"].split(", "):
                assert_exists(f"{block.place}: there is no {runner}", runner)
        elif "file" in block.marks:
            Path(block.marks["file"]).write_text(block.text)
        elif "from" in block.marks:
            assert_shows(block.place, block.text, (ROOT / block.marks["from"]).read_text())
        elif block.language == "sh":
            run_shell(block, block.text, block.output)
        elif block.language == "console":
            assert block.text.startswith("$ "), block.place
            for script, shown in re.findall(r"^\$ ((?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)", block.text, re.M):
                run_shell(block, script, shown)
        elif block.language == "python":
            capfd.readouterr()
            exec(compile(block.text, block.place, "exec"), variables)
            assert_shows(block.place, block.output, capfd.readouterr().out)
        elif block.language == "pycon":
            test = doctest.DocTestParser().get_doctest(block.text, variables, block.place, None, 0)
            doctest.DebugRunner(optionflags=doctest.ELLIPSIS).run(test, clear_globs=False)
            variables.update(test.globs)
        else:
            assert block.language in NOT_COMMANDS, f"{block.place}: name the block's language, such as sh or text"
            assert not re.search(r"^(\$ )?lanewise [a-z]", block.text, re.M), f"{block.place}: commands go in sh"

    return follow_block


@each_page
def test_page(follow, page):
    found = blocks(page)
    fences = len(found) + sum(bool(block.output) for block in found)
    assert 2 * fences == len(re.findall(r"^ *```", page.read_text(), re.M))
    for block in found:
        follow(block)


@each_help
def test_help_examples(follow, command):
    for block in help_examples(*command):
        follow(block)


@each_help
def test_every_option_is_in_the_manual(command):
    manual = "".join(page.read_text() for page in PAGES)
    options = re.findall(r"^  (--?[\w-]+)", help_text(*command), re.M)
    assert [option for option in options if not re.search(rf"(?<![\w-]){option}(?![\w-])", manual)] == []
    assert f"lanewise {''.join(command)}" in manual


@each_page
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`]*`", "", prose(page))):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


@each_page
def test_named_files_and_make_targets_exist(page):
    for runner in re.findall(r"`(make [a-z][\w-]*)", prose(page)):
        assert_exists(runner, runner)
    for path in re.findall(r"`((?:src|tests|bench|tools|examples|devices|docs|python)/[\w./*-]+)", prose(page)):
        assert any(ROOT.glob(path.rstrip("/"))), path


def test_the_headline_figures_are_those_of_their_pages():
    section = prose(ROOT / "README.md").partition("## Figures")[2].partition("\n## ")[0]
    claims = section.split("\n- ")[1:]
    assert claims
    for claim in claims:
        page = (ROOT / re.search(r"\]\(([^)#]+)", claim)[1]).read_text()
        figures = re.findall(r"\b\d+(?:\.\d+)?%?", claim)
        assert figures and all(figure in page for figure in figures), claim


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []
