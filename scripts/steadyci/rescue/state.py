"""What `run-rescue` remembers of each run. It is a stored format: field names and states never change."""

import zlib
from dataclasses import dataclass, field

from steadyci.github.model import Run

KIND = "rescue"
PENDING_RERUN_KIND = "promise"
VERSION = 1
MOST_JOBS = 20  # An entry with more `jobs` than this lists only some of them.

CLEAR = "clear"  # The run is live, and was not stuck when it was last read.
LEFT = "left"  # The run is left alone, for the entry's `why`.
RERUN = "rerun"  # We have re-run this attempt.
READING = "reading"  # Only some of its failed jobs have been read.
WAITING = "waiting"  # Only outages failed it, and it waits for them to end.
CANCEL_PLANNED = "promised"  # We were about to cancel it, and may have.
CANCELLED = "cancelled"  # We have cancelled it.
# When the issue is full, entries are dropped in this order.
STATES = (CLEAR, LEFT, RERUN, READING, WAITING, CANCEL_PLANNED, CANCELLED)
RERUN_PENDING = (CANCEL_PLANNED, CANCELLED)
CANCELLED_BY_OTHERS = "cancelled"  # This is a `why`, not a state.


@dataclass
class RunEntry:
    """One attempt of a run. `at` is when it failed, if it waits, and otherwise when it got this state."""

    workflow: str
    attempt: int
    state: str
    at: float
    why: str = ""
    fork: bool = False
    jobs_read: int = 0
    quiet: bool = False  # No job was running when we cancelled it, so none can have failed since.
    seen_down: bool = False  # A probe of ours has met the outage too.
    outages: list[str] = field(default_factory=list)  # These are keys of `Snapshot.probes`.
    notes: list[str] = field(default_factory=list)  # These say which job failed, and how. They are untrusted.
    commented: str = ""  # The pull request's comment last told of this state.
    lost_on: str = ""  # A job lost its runner on this label.
    jobs: list[str] = field(default_factory=list)  # Each job that met an outage has its `job_key` here.
    flaky: bool = False  # A job of it failed only in ways that are known to be flaky.
    symptoms: list[str] = field(default_factory=list)  # Each marks a failure that no rule or test explains.
    shared: bool = False  # Unrelated changes have all of these symptoms too.
    trial: int = 0  # This run is repeated first, to show whether the shared failure is over.


@dataclass
class StoredOutage:
    dependency: str
    json: str


@dataclass
class Snapshot:
    runs: dict[int, RunEntry] = field(default_factory=dict)
    probes: dict[str, StoredOutage] = field(default_factory=dict)
    comments: int = 0  # This is the comment count at the last full read.
    last_comment: int = 0
    last_comment_at: float = 0
    own_comments: list[int] = field(default_factory=list)  # We wrote these since; `runs` has their entries.


@dataclass
class PendingRerun:
    runs: dict[int, RunEntry]


def job_key(name: str) -> str:
    """A matrix job's name can be long, and the issue has little room."""
    return f"{zlib.crc32(name.encode(errors='replace')):08x}"


def new_entry(run: Run, state: str, now: float, why: str = "") -> RunEntry:
    if state == READING:
        return RunEntry(run.workflow, run.attempt, state, run.updated, why, run.from_fork)
    return RunEntry(run.workflow, run.attempt, state, now, why)
