"""The inputs of the commands that judge a failure, whether of a job or of a script that they run."""

import re

from steadyci.core import parse
from steadyci.core.command import Input

RUN = Input(
    "run",
    parse.verbatim,
    "The script, which runs under `bash -e -o pipefail`.",
    required=True,
    words="command",
)
RULES = Input(
    "rules", parse.path, "A file of your own rules. Empty means `.github/steadyci-rules.yml`, if it exists."
)


@parse.OfList
def _names(text: str) -> list[str]:
    """A matrix job's name has commas inside its brackets."""
    return [name.strip() for name in re.findall(r"(?:\([^()\n]*\)|[^,\r\n])+", text) if name.strip()]


HISTORY = Input(
    "history", parse.path, "A file that remembers other runs, so that only new ones are read. It is updated."
)
SUMMARY_JOBS = Input(
    "summary-jobs",
    _names,
    "The names of jobs, or of `always()` steps, that only report on others. `*` matches any text.",
)


def workflow_file(text: str) -> str:
    found = re.fullmatch(r"(?:(?:\./)?\.github/workflows/)?([^/\\]+\.ya?ml)", text)
    if not found:
        raise ValueError("expected the file names of workflows, such as ci.yml")
    return found[1]
