"""The pages of the manual, and the code blocks in them."""

import re
from typing import NamedTuple

import yaml

from tests.support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")])


# The manual shows only the reusable workflow, and this is the same action by itself.
_RESCUE = """\
name: Rescue after outages
on: schedule
jobs:
  rescue:
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/steadyci/actions/run-rescue@v1
        with: {workflows: ci.yml, triage: true}
"""


class Block(NamedTuple):
    name: str  # The page's name, and the block's place among those of its language.
    text: str


def blocks(language):
    return [
        Block(f"{page.stem}-{number}", text)
        for page in PAGES
        for number, text in enumerate(
            re.findall(rf"(?ms)^ *```{language}\n(.*?)^ *```$", page.read_text()), 1
        )
    ]


def named(name):
    """Return the workflow with this name."""
    shown = [_RESCUE, *(block.text for block in blocks("yaml"))]
    return next(each for each in shown if each.startswith(f"name: {name}\n"))


def readme_workflows():
    """Return the text of each workflow in the README, by its name."""
    texts = (block.text for block in blocks("yaml") if "README" in block.name)
    return {yaml.safe_load(text)["name"]: text for text in texts}
