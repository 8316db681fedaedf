"""The inputs of the commands that judge a failure, whether of a job or of a script that they run."""

import re

from steadyci.core import parse
from steadyci.core.command import Input, Output

RUN = Input(
    "run",
    parse.verbatim,
    "The script, which runs under `bash -e -o pipefail`.",
    required=True,
    words="command",
)
SHELL = Input(
    "shell",
    parse.choice("plain", "login"),
    "`plain`, or `login` to load the variables and functions of a person's login, such as conda's.",
    default="plain",
)
MIN_TESTS = Input(
    "min-tests",
    parse.optional(parse.integer(0)),
    "The script fails if fewer tests pass. Empty means that it fails if tests were skipped and none passed. "
    "`0` switches the check off.",
)
TESTS = Output(
    "tests",
    "The counts in the test runners' summaries, as an object with `passed`, `failed` and `skipped`. "
    "Empty if there was no summary.",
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
