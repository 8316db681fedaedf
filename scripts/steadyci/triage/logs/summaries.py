"""The lines with which test runners count their tests, and say why they skipped some."""

from typing import NamedTuple


class Summary(NamedTuple):
    """One line of a runner's summary. Its counts are read by their words, such as "3 passed" or "skipped=2".

    The group `total` counts as passed, less what the line itself calls failed or skipped. A line that
    `amends` takes its counts from such a total. A line that many programs could print counts only `after`
    another runner's line, which is named by its `runner`.
    """

    runner: str
    pattern: str
    amends: bool = False
    after: str = ""


PYTEST, UNITTEST = "pytest", "unittest"
_PYTEST_COUNTS = r"\d+ [a-z]+(?: [a-z]+)?(?:, \d+ [a-z]+(?: [a-z]+)?)* in \d+\.\d\d(?:s| seconds)(?: \(.*\))?"

SUMMARIES = (
    Summary(PYTEST, rf"= {_PYTEST_COUNTS} =+$|(?:^|[|\]] +){_PYTEST_COUNTS}$"),
    Summary(UNITTEST, r"(?:^|\| +)Ran (?P<total>\d+) tests? in \d+\.\d+s$"),
    Summary(
        "unittest's result", r"(?:^|\| +)(?:OK|FAILED|NO TESTS RAN) \(.*\)$", amends=True, after=UNITTEST
    ),
    Summary("CTest", r"^\d+% tests passed(?:, \d+ tests? failed)? out of (?P<total>\d+)$"),
    Summary("GoogleTest", r"^\[ +(?:PASSED|SKIPPED|FAILED) +\] \d+ tests?(?:\.|, listed below:)$"),
    Summary("Node.js", r"^[#\u2139] (?:pass|fail|skipped) +\d+$"),
    Summary("Jest and Vitest", r"^ *Tests:? +\d+ (?:failed|passed|skipped|todo)\b.*(?: total|\))$"),
    Summary("Mocha", r"^ +\d+ passing \(\d+\w+\)$"),
    Summary("Mocha's other counts", r"^ +\d+ (?:pending|failing)$", after="Mocha"),
    Summary("Playwright", r"^Running \d+ tests? using \d+ workers?"),
    Summary("Playwright's counts", r"^ +\d+ (?:passed \(.*\)|failed|skipped|flaky)$", after="Playwright"),
    Summary("RSpec", r"^(?P<total>\d+) examples?, \d+ failures?(?:, \d+ pending)?"),
    Summary("cargo test", r"^test result: \w+\. \d+ passed; \d+ failed; \d+ ignored;"),
    Summary("nextest", r"^ *Summary \[.*\] [\d/]+ tests? run: \d+ passed"),
    Summary("gotestsum", r"^DONE (?P<total>\d+) tests?(?:, \d+ \w+)* in \d"),
    Summary(
        "Maven's Surefire",
        r"^(?:\[\w+\] )?Tests run: (?P<total>\d+), Failures: \d+, Errors: \d+, Skipped: \d+(?:, Flakes.*)?$",
    ),
)

PASSED_WORDS = ("pass", "passed", "passing", "xpassed", "flaky")
FAILED_WORDS = ("fail", "failed", "failing", "failure", "failures", "error", "errors")
SKIPPED_WORDS = ("skipped", "ignored", "pending")

# These runners have a line for each test that their summaries lack, or count wrongly.
CTEST_NOT_RUN = r"^\s+\d+ - .* \((Skipped|Disabled)\)"
GO_TEST = r"^--- (PASS|FAIL|SKIP): \S+ \(\d"
PYTEST_PROGRESS = r"^([.sxXFE]+) *\[ *\d+%\]$"  # It is all that `pytest -qq` prints.
UNITTEST_PROGRESS = r"^[.sxuFE]+$"
UNITTEST_PASS = r" \.\.\. ok$"

SKIP_REASONS = (
    r"^SKIPPED \[\d+\] \S+: (.+)",
    r"::\S.* SKIPPED \((.+)\)(?: +\[ *\d+%\])?$",
    r"(?:^| \.\.\. )skipped ['\"](.+)['\"]$",
    r"^ *ok \d+ .* # SKIP (.+)|^ *﹣ .*\) # (?!SKIP$)(.+)",
    r" \.\.\. ignored, (.+)",
)

# Each line above holds one of these words, where its pattern fits. Only such lines are decoded, because
# looking for a word is far quicker. An `m` may be the end of a colour's code.
CUES = {
    b"pass": rb"pass(?:(?<=[\dm] pass)|(?<=[mx]pass)|ed(?:,| out of|\x1b)| +\d)",
    b"fail": rb"fail(?:(?<=[\dm] fail)|(?<=mfail)| +\d|ures=)",
    b"kipped": rb"kipped(?:(?<=[\dm] skipped)|[=)\x1b]|:? +\d| ['\"])",
    b"Ran ": rb"Ran \d",
    b"ED  ]": rb"ED  \]",
    b"DONE ": rb"DONE \d",
    b" using ": rb"using (?:\d|\x1b)",
    b"SKIP": rb"SKIP",
    b"--- ": rb"--- (?:PASS|FAIL):",
    b"%]": rb"%\](?:(?<=100%\])|(?<=[.sxXFE] \[...%\])|(?<=[.sxXFE]\x1b\[0m\x1b\[3.m \[...%\]))",
    b"... ": rb"\.\.\. (?:ok\r?\n|ignored,|\x1b)",
    b"rror": rb"rrors?(?: in \d|=\d(?<=\(errors=\d))",
    b" pending": rb" pending(?<=[\dm] pending)",
    b"(Disabled)": rb"\(Disabled\)",
    "﹣".encode(): "﹣".encode(),
}
