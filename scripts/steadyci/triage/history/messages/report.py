"""The types that the readers of reports share."""

from collections.abc import Sequence
from typing import NamedTuple


class Message(NamedTuple):
    """What one failed check or exception said. Its headline stands at `position` among the step's lines.

    `place` is the code that raised it, without line numbers, as far as the log shows it.
    """

    position: int
    lines: Sequence[str]
    place: str = ""


class TestReport(NamedTuple):
    """All that a runner printed about one failed test, at these `positions`.

    `listed_as` is the test's name in the runner's progress and summary.
    """

    name: str
    listed_as: str
    positions: range
    messages: Sequence[Message]
