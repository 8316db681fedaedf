"""GitHub's objects, cut down to what we use. A parser raises ValueError or the like for any other shape."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from steadyci.core.timestamps import parse_timestamp

# A run's status says little: each of these can hold a job that waits for a runner, or one that runs.
LIVE_STATUSES = ("queued", "in_progress", "pending", "waiting")


def queue_name(labels: Iterable[str]) -> str:
    """Return one name for a `runs-on` value. GitHub ignores the order and the case of labels."""
    return "+".join(sorted({label.lower() for label in labels}))


class Run(NamedTuple):
    """`workflow` is the file's name. `started` and `updated` are those of the latest attempt."""

    id: int
    attempt: int
    status: str
    conclusion: str
    workflow: str
    workflow_id: int
    event: str
    head_repository: str
    branch: str
    sha: str
    created: float
    started: float
    updated: float
    from_fork: bool
    title: str = ""  # This is its `run-name`, or what GitHub shows without one.
    name: str = ""
    pull: int = 0  # GitHub names its open pull request, but never a fork's.
    actor: str = ""  # This user started its first attempt.

    @property
    def finished(self) -> bool:
        return self.status == "completed"

    @property
    def series(self) -> tuple[int, str, str, str]:
        """Runs with the same value follow one another, so a newer one may take an older one's place."""
        return self.workflow_id, self.event, self.head_repository, self.branch

    @property
    def head(self) -> str:
        """Return `owner:branch`, by which GitHub names a pull request's source."""
        return f"{self.head_repository.partition('/')[0]}:{self.branch}"


def parse_run(row: Any) -> Run:
    home = row["repository"]["id"]
    pulls = [int(pull["number"]) for pull in row["pull_requests"] or [] if pull["base"]["repo"]["id"] == home]
    return Run(
        int(row["id"]),
        int(row.get("run_attempt") or 1),
        str(row["status"] or ""),
        str(row["conclusion"] or ""),
        row["path"].partition("@")[0].rpartition("/")[2],
        int(row["workflow_id"]),
        str(row["event"]),
        str((row["head_repository"] or {}).get("full_name", "")),
        str(row["head_branch"] or ""),
        str(row["head_sha"]),
        parse_timestamp(row["created_at"]),
        parse_timestamp(row.get("run_started_at") or row["created_at"]),
        parse_timestamp(row["updated_at"]),
        (row["head_repository"] or {}).get("id") != home,
        str(row.get("display_title") or ""),
        str(row.get("name") or ""),
        pulls[0] if pulls else 0,
        str((row.get("actor") or {}).get("login", "")),
    )


class JobStep(NamedTuple):
    """`conclusion` is empty for a step that never ended."""

    name: str
    conclusion: str
    started: float | None
    ended: float | None
    number: int = 0  # The job's page knows the step by this.


def _parse_step(row: Any) -> JobStep:
    started, ended = (
        parse_timestamp(row[key]) if row.get(key) else None for key in ("started_at", "completed_at")
    )
    number = int(row.get("number") or 0)
    return JobStep(str(row.get("name") or ""), str(row["conclusion"] or ""), started, ended, number)


class Job(NamedTuple):
    """`started` is None until a runner took the job. `queue` is empty when `runs-on` names only a group."""

    id: int
    run_id: int
    attempt: int
    name: str
    status: str
    conclusion: str
    queue: str
    created: float
    started: float | None
    ended: float | None
    failed_steps: int
    check_id: int
    bad_steps: tuple[JobStep, ...] = ()  # These failed, were cancelled, or began and never ended.
    steps: tuple[JobStep, ...] = ()  # These are all that ran, in order. They are kept only beside bad ones.
    runner: str = ""

    @property
    def stopped_in(self) -> str:
        """Return the name of the first step that did not pass, if any."""
        return self.bad_steps[0].name if self.bad_steps else ""

    @property
    def lost(self) -> bool:
        """Return whether the job failed in the middle of a step, as it does when its runner dies."""
        return self.conclusion == "failure" and bool(self.bad_steps) and not self.failed_steps

    @property
    def cancelled(self) -> bool:
        """A person, fail-fast, a timeout and a lost runner can all end a job in this way."""
        return self.conclusion == "cancelled"

    @property
    def waiting(self) -> bool:
        return self.status == "queued" and self.started is None

    @property
    def running(self) -> bool:
        return self.status != "completed" and self.started is not None


def parse_job(row: Any) -> Job:
    steps = row.get("steps") or []
    # A queued job already has a start time, and a running one can read `queued` for a moment.
    taken = row["runner_id"] or row["runner_name"] or steps or row["status"] == "in_progress"
    # Only the number is used, so that no address from a reply is ever fetched.
    check = re.search(r"/check-runs/([0-9]+)$", row["check_run_url"])
    bad = [
        step
        for step in steps
        if step["conclusion"] in ("failure", "cancelled", "timed_out") or step.get("status") == "in_progress"
    ]
    return Job(
        int(row["id"]),
        int(row["run_id"]),
        int(row.get("run_attempt") or 1),
        str(row["name"]),
        str(row["status"]),
        str(row["conclusion"] or ""),
        queue_name(row["labels"]),
        parse_timestamp(row["created_at"]),
        parse_timestamp(row["started_at"]) if taken and row["started_at"] else None,
        parse_timestamp(row["completed_at"]) if row["completed_at"] else None,
        sum(step["conclusion"] == "failure" for step in steps),
        int(check[1] if check else row["id"]),
        tuple(map(_parse_step, bad)),
        tuple(_parse_step(step) for step in steps if bad and step["conclusion"] != "skipped"),
        str(row["runner_name"] or ""),
    )


class Annotation(NamedTuple):
    is_error: bool
    title: str
    message: str


def parse_annotation(row: Any) -> Annotation:
    is_error = row["annotation_level"] not in ("notice", "warning")
    return Annotation(is_error, str(row["title"] or ""), str(row["message"] or ""))


class Issue(NamedTuple):
    """`url` is built from the number, so it is safe to link to."""

    number: int
    title: str
    body: str
    url: str
    author: str
    labels: tuple[str, ...]
    comments: int


def parse_issue(row: Any, web: str) -> Issue:
    return Issue(
        int(row["number"]),
        str(row["title"]),
        str(row.get("body") or ""),
        f"{web}/issues/{int(row['number'])}",
        str((row["user"] or {}).get("login", "")),
        tuple(label if isinstance(label, str) else str(label["name"]) for label in row["labels"]),
        int(row["comments"]),
    )


class Comment(NamedTuple):
    id: int
    author: str
    body: str
    created: float


def parse_comment(row: Any) -> Comment:
    author = str((row["user"] or {}).get("login", ""))
    return Comment(int(row["id"]), author, str(row.get("body") or ""), parse_timestamp(row["created_at"]))
