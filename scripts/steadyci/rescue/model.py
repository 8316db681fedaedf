"""What `decide` is told, and what it can answer."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal, NamedTuple

from steadyci.core.outage import Outage
from steadyci.github.model import Annotation, Job, Run
from steadyci.rescue.state import CANCELLED_BY_OTHERS, RunEntry
from steadyci.triage.classify.failed_job import FailedJob

REASONS = {
    "real-failure": "It has a failure that is not an outage.",
    CANCELLED_BY_OTHERS: "Someone else cancelled it.",
    "superseded": "A newer run has taken its place.",
    "closed": "Its pull request is closed.",
    "ghost": "It is a ghost: GitHub never dispatched it, and will not cancel it.",
    "max-attempts": "It has had as many attempts as the input max-attempts allows.",
    "max-inferred": "Only its log shows the outage, so it gets no attempt after the third.",
    "merge-queue": "It has left the merge queue, and no re-run puts it back. Queue its pull request again.",
    "max-wait": "Its outage outlasted max-wait. Re-run it by hand.",
    "trial-failed": "Another run with the same failure was repeated first, and failed again.",
    "refused": "GitHub refuses to re-run it.",
    "not-listed": "Its workflow is not among the input workflows.",
    "not-failed": "It has not failed, and is not stuck on a stalled label.",
}


class RescueSettings(NamedTuple):
    workflows: Sequence[str]
    only: int | None  # If this is set, no other run is looked at.
    max_attempts: int
    max_wait: float
    batch_size: int
    dry_run: bool
    timers: Sequence[float] = (0,)  # Where there is no probe, these are the waits after each failed attempt.
    batch_pause: float = 0
    whole_run: bool = False
    triage: bool = False
    summary_jobs: Sequence[str] = ()
    comment: bool = False
    rerun_flaky: bool = False


class RunOutcome(NamedTuple):
    """`outcome` is `rerun`, `waiting` or `left`; `why` is a fixed word, and `reason` a sentence."""

    outcome: str
    why: str
    reason: str


class Occasion(Enum):
    """Why a run is being looked at."""

    ENDED = auto()  # A list shows that it has ended.
    LIVE = auto()  # A list shows that it is live, while a runner label is stalled.
    CANCEL_DUE = auto()  # This scan has just stored its plan to cancel it.
    STORED = auto()  # It has a stored entry.


@dataclass(frozen=True)
class Read:
    """Add one fact to the observation, and decide again."""

    what: Literal[
        "listed",
        "current",
        "unwanted",
        "jobs",
        "earlier-jobs",
        "annotations",
        "log",
        "allowed-errors",
        "flaky",
        "shared",
        "trial",
        "probes",
        "passes",
    ]
    job: Job | None = None


@dataclass(frozen=True)
class Send:
    """Send a request, add GitHub's reply to the observation, and decide again."""

    order: Literal["cancel", "force-cancel", "rerun", "rerun-failed-jobs"]
    run: Run
    finding: RunOutcome | None = None  # It is reported if GitHub accepts a re-run.


@dataclass(frozen=True)
class Pause:
    """Wait between two batches of re-runs, probe anew, and decide again."""


@dataclass(frozen=True)
class Store:
    """Replace the run's entry, adding `outages` to it. With `again`, decide again."""

    entry: RunEntry
    again: bool = False
    outages: Sequence[Outage] = ()
    finding: RunOutcome | None = None
    warning: str = ""


@dataclass(frozen=True)
class Keep:
    """Change nothing."""

    finding: RunOutcome | None = None


@dataclass(frozen=True)
class Forget:
    """Drop the entry, because the run is gone or has moved on."""


@dataclass(frozen=True)
class PlanCancel:
    """Add the run to the next batch that is cancelled and re-run."""


Action = Read | Send | Pause | Store | Keep | Forget | PlanCancel


class OrderReply(NamedTuple):
    """`refusal` is empty when GitHub accepted the request."""

    to: Send
    refusal: str


@dataclass(frozen=True)
class Observation:
    """What is known of one run. A field that is None has not been read, and `Read` names it."""

    run_id: int
    occasion: Occasion
    began: float  # The look at this run began then.
    now: float
    listed: Run | None = None  # A list or a look-up showed this, perhaps a while ago.
    stalled_queues: Collection[str] = ()
    seen_stuck: bool = False  # `queue-watch` saw it wait, so its jobs need not be read before the plan.
    batch_full: bool = False
    stored_outages: Sequence[Outage] = ()
    deleted: bool = False
    current: Run | None = None  # This is the run as it is now.
    unwanted: str | None = None  # It is `superseded`, `closed` or empty.
    jobs: Sequence[Job] | None = None
    annotations: Mapping[int, Sequence[Annotation]] = field(default_factory=dict)
    probes: Sequence[tuple[Outage, bool | None]] | None = None
    reply: OrderReply | None = None
    earlier_jobs: Sequence[Job] | None = None  # These are the jobs of all the run's attempts.
    logs: Mapping[int, FailedJob] = field(default_factory=dict)
    # These labels are stalled, losing their jobs or drained, since these times, and have a way around.
    sick_queues: Mapping[str, float] = field(default_factory=dict)
    full_queues: Mapping[str, float] = field(default_factory=dict)  # Each spills over after this wait.
    # Each job's steps with `continue-on-error` left these errors.
    allowed_errors: Mapping[int, Sequence[str]] = field(default_factory=dict)
    passed_in: int | None = None  # The failed jobs have since passed in this run. It is 0 if they have not.
    # A job that a flaky failure earns a re-run has the evidence here, and any other an empty text.
    flaky: Mapping[int, str] = field(default_factory=dict)
    shared: Mapping[int, str] = field(default_factory=dict)  # This is the same for a shared failure.
    entries: Mapping[int, RunEntry] = field(default_factory=dict)  # These are the stored entries of all runs.
    trials: Mapping[int, Run | None] = field(default_factory=dict)  # One that was deleted is None.
