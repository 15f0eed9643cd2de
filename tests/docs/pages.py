"""Reads the manual: its pages, their fenced blocks, and each command's --help. CONTRIBUTING.md gives the rules."""

import dataclasses
import functools
import re
import subprocess
import textwrap

from support.command import PROGRAM, ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^(?P<marks>(?: *<!-- [^\n]* -->\n)*) *```(?P<language>\w*)\n(?P<text>.*?)^ *```$", re.M | re.S)


@dataclasses.dataclass
class Block:
    place: str
    language: str
    text: str
    marks: dict = dataclasses.field(default_factory=dict)
    output: str = ""


def blocks(page):
    """A `text` block straight after another block is that one's output."""
    text, found, end = page.read_text(), [], 0
    for fence in FENCE.finditer(text):
        body = textwrap.dedent(fence["text"])
        if fence["language"] == "text" and found and text[end:fence.start()].isspace():
            found[-1].output = body
        else:
            line = text.count("\n", 0, fence.start("text"))
            marks = dict(re.findall(r"<!-- ([\w ]+): (.*) -->", fence["marks"]))
            found.append(Block(f"{page.name}:{line}", fence["language"], body, marks))
        end = fence.end()
    return found


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@functools.cache
def help_text(*command):
    return subprocess.check_output([PROGRAM, *command, "--help"], text=True)


def commands():
    return re.findall(r"^  (\w+)  ", help_text().partition("Commands:")[2].partition("Examples:")[0], re.M)


def help_examples(*command):
    """A block for each paragraph. Its comment says so if the status is not 0."""
    section = re.search(r"^Examples:\n((?:(?:  .*)?\n)+)", help_text(*command), re.M)[1]
    return [Block(" ".join([*command, "--help"]), "sh", text, dict(re.findall(r"#.*(status) is (\d+)", text)))
            for text in textwrap.dedent(section).strip().split("\n\n")]
