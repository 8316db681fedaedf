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
    return next(text for text in shown if re.search(rf"(?m)^name: {name}$", text))


class Section(NamedTuple):
    """`files` has the text of each block that begins with a comment which gives its path."""

    name: str
    files: dict

    @property
    def workflows(self):
        return {path: text for path, text in self.files.items() if path.startswith(".github/workflows/")}


def sections():
    """Return each part of the manual, from one heading to the next, that has a workflow."""
    found = []
    for page in PAGES:
        for part in re.split(r"(?m)^#{2,} ", page.read_text()):
            files = re.findall(r"(?ms)^```yaml\n(# (\S+\.ya?ml)\n.*?)^```$", part)
            title = re.sub(r"\W+", "-", part.partition("\n")[0].lower()).strip("-")
            found.append(Section(f"{page.stem}-{title}", {path: text for text, path in files}))
    return [section for section in found if section.workflows]


def readme_workflows():
    """Return the text of each workflow in the README, by its name."""
    texts = (block.text for block in blocks("yaml") if "README" in block.name)
    return {yaml.safe_load(text)["name"]: text for text in texts}
