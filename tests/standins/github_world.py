"""Runs, jobs and runner fleets on a simulated clock. `github.py` puts GitHub's API in front of them."""

import heapq
import itertools
import math
from collections import deque
from dataclasses import dataclass, field, replace
from typing import NamedTuple

REPOSITORY = "example/caller"
PICK = "pick"  # As a job's labels: it waits for `route`, as a job waits for runner-select's output.
CANCEL_TAKES = 8
FIRST_PULL = 9001
LOST = ("error", "The self-hosted runner lost communication with the server.", "")
STOPPED = ("error", "The operation was canceled.", "")
BY_A_PERSON = ("error", "The run was canceled by @maintainer.", "")
SHUT_DOWN = (
    "error",
    "The runner has received a shutdown signal. This can happen when the runner service is stopped, "
    "or a manually started runner is canceled.",
    "",
)
NOT_ACQUIRED = ("error", "The job was not acquired by Runner of type hosted even after multiple attempts", "")


class Step(NamedTuple):
    """`starts` is in seconds after its job's start. Without it, the steps share the job's time evenly."""

    name: str
    conclusion: str | None
    log: str | bytes | None = None
    starts: float | None = None


@dataclass
class Spec:
    """A job as a workflow declares it.

    With `seconds=None` it runs until `finish`. `conclusion` and `annotations` hold for the first
    `attempts` attempts, and later ones pass. An annotation is (level, message, title), as a step's
    `Result.annotations()` gives them. `log` is what a job that fails has printed, or None if GitHub has no
    log of it, and `steps` lists each `Step` where one is not enough. `held_by` names the
    leg for which `max-parallel` makes it wait, while it shows as queued.
    """

    name: str = "test"
    labels: object = "ubuntu-latest"
    seconds: float | None = 60
    conclusion: str = "success"
    annotations: tuple = ()
    attempts: int = 1
    needs: tuple = ()
    always: bool = False
    log: str | bytes | None = None
    steps: tuple = ()
    held_by: str = ""
    passing_log: str | None = None
    runner: str = ""  # The name of the runner that takes it, if that one outlives its job.
    then: "Spec | None" = None  # It stands for the job once its `attempts` are over.
    shown_as: str = ""  # Its `name:` on GitHub, which other jobs may share. Tests know it by `name`.


@dataclass(eq=False)
class Job:
    id: int
    run: "Run"
    attempt: int
    spec: Spec
    labels: list
    created: float
    status: str = "queued"
    conclusion: str | None = None
    started: float | None = None
    ended: float | None = None
    annotations: tuple = ()
    step_failed: bool = False
    held: bool = False
    log: str | bytes | None = None

    def steps(self):
        """Return each step of a job that has ended, with its exact start and end."""
        listed = [Step(*each) for each in self.spec.steps if self.conclusion != "success"]
        listed = listed or [Step("Run", self.conclusion)]
        if all(each.log is None for each in listed):
            listed[0] = listed[0]._replace(log=self.log)
        share = (self.ended - self.started) / len(listed)
        starts = [
            self.started + (index * share if each.starts is None else each.starts)
            for index, each in enumerate(listed)
        ]
        return list(zip(listed, starts, [*starts[1:], self.ended], strict=True))


@dataclass(eq=False)
class Run:
    id: int
    workflow: str
    event: str
    branch: str
    sha: str
    head_repository: str
    specs: list
    created: float
    started: float
    updated: float
    shows: str | None  # The status that it shows while it is live, whatever its jobs do.
    attempt: int = 1
    status: str = "queued"
    conclusion: str | None = None
    picked: list | None = None
    cancelled: bool = False
    jobs: dict = field(default_factory=dict)
    title: str | None = None  # Its `run-name`.
    actor: str = "author"


@dataclass
class Fleet:
    size: float = float("inf")
    boot: float = 0
    stalled: bool = False
    newest_first: bool = False
    loses_after: float | None = None  # A runner dies this many seconds into its job.
    reclaims: bool = False  # It is shut down, and its job and run end as cancelled.
    busy: int = 0
    queue: deque = field(default_factory=deque)


@dataclass
class Pull:
    """`sha` is its last commit."""

    sha: str
    base: str
    title: str
    created: float
    closed: float | None = None
    merged: float | None = None
    merge_sha: str | None = None
    author: str = "author"


class Act(NamedTuple):
    """A cancel or a re-run that was accepted. `attempt` is the one that it was aimed at."""

    time: float
    run_id: int
    what: str
    attempt: int


class Notice(NamedTuple):
    """`what` is a type of `workflow_run` event, or `job` when the job of that name has ended."""

    what: str
    run_id: int
    workflow: str
    attempt: int
    conclusion: str | None = None
    job: str = ""


def as_list(labels):
    return [labels] if isinstance(labels, str) else list(labels)


class World:
    def __init__(self, clock):
        self.clock = clock
        self.now = clock.now()
        self.runs, self.jobs, self.fleets = {}, {}, {}
        self.workflows = {"ci.yml": 1}
        self.pulls = {}  # (repository, branch): open or not.
        self.pull_details = {}  # Each has the same key as in `pulls`.
        self.protected = []  # These are the names of the protected branches.
        self.merge_bases = {}  # Each commit left the default branch at another.
        self.commits = {}  # Each commit holds these, itself included, that the default branch lacks.
        self.commit_times = {}
        self.trunk = {}  # These are the messages of the default branch's commits, oldest first.
        self.acts = []
        self._notices = []
        self._unrouted = set()
        self._events = []
        self._ids = itertools.count(1001)
        self._order = itertools.count()

    # What a test or a replay calls.

    def fleet(self, labels, **settings):
        """Set `size`, `boot`, `stalled` or another of `Fleet`. Otherwise a label has endless runners."""
        self.catch_up()
        fleet = self._fleet(as_list(labels))
        vars(fleet).update(settings)
        self._dispatch(fleet)

    def add_run(
        self,
        *specs,
        workflow="ci.yml",
        event="pull_request",
        branch=None,
        sha=None,
        fork=None,
        shows=None,
        id=None,
        title=None,
        base="main",
        author="author",
    ):
        """Start a run now, on a branch of its own unless told, and return its id. No specs make a ghost."""
        self.catch_up()
        id = id or next(self._ids)
        head = f"{fork}/caller" if fork else REPOSITORY
        where = (workflow, event, branch or f"change-{id}", sha or f"{id:040x}", head)
        run = self.runs[id] = Run(id, *where, list(specs), self.now, self.now, self.now, shows)
        run.title, run.actor = title, author
        self.declare(workflow)
        if event in ("push", "schedule") and run.branch == "main" and not fork:
            self.trunk.setdefault(run.sha, title or "A commit")
        if event == "pull_request":
            self.open_pull(run.branch, run.sha, fork=fork, title=title, base=base, author=author)
        self._tell("requested", run)
        self._progress(run)
        return id

    def open_pull(self, branch, sha, *, fork=None, title=None, base="main", author="author"):
        """Open a pull request or move its head, with no run. Returns its number."""
        head = f"{fork}/caller" if fork else REPOSITORY
        self.pulls[head, branch] = True
        new = Pull(sha, base, title or branch, self.clock.now(), author=author)
        self.pull_details.setdefault((head, branch), new).sha = sha
        return self.pull_number(head, branch)

    def note_commit(self, sha):
        self.commit_times[sha] = self.clock.now()

    def note_branch(self, sha, left_at, holds=()):
        """The commit left the default branch at another, and holds these unmerged ones too."""
        self.merge_bases[sha], self.commits[sha] = left_at, [*holds, sha]

    def author_of(self, run_id):
        return self.pull_details[self.source_of(run_id)].author

    def declare(self, workflow):
        """The workflow's file exists, whether or not it has run."""
        self.workflows.setdefault(workflow, len(self.workflows) + 1)

    def add_runs(self, number, *specs, every=0, **options):
        """Many runs, `every` seconds apart. It moves the clock."""
        ids = []
        for _ in range(number):
            ids.append(self.add_run(*specs, **options))
            self.clock.advance(every)
        return ids

    def add_jobs(self, run_id, *specs):
        """More jobs for a live run, as from a matrix that one of its jobs works out."""
        self.catch_up()
        self.runs[run_id].specs += specs
        self._progress(self.runs[run_id])

    def news(self):
        """The notices since the last call, the unrouted runs, and when something next happens by itself."""
        self.catch_up()
        notices, self._notices = self._notices, []
        return notices, sorted(self._unrouted), self._events[0][0] if self._events else math.inf

    def fail_to_start(self, run_id):
        """A run with no jobs ends, as one does whose workflow file is faulty."""
        run = self.runs[run_id]
        run.status, run.conclusion = "completed", "startup_failure"
        self._tell("completed", run, run.conclusion)

    def lose(self, run_id, name="test"):
        """A running job's runner dies."""
        self.catch_up()
        self._lose(self.runs[run_id].jobs[name])

    def give_up(self, run_id, name="test"):
        """No hosted runner took a queued job. It ends as cancelled, and its run as failed."""
        self.catch_up()
        self._end(self.runs[run_id].jobs[name], "cancelled", [NOT_ACQUIRED])

    def finish(self, run_id, name="test", conclusion="success", annotations=(), log=None):
        """End a running job now."""
        self.catch_up()
        job = self.runs[run_id].jobs[name]
        assert job.status == "in_progress", f"{name} of run {run_id} is {job.status}"
        self._end(job, conclusion, annotations)
        job.log = log or job.log

    def fail_step(self, run_id, name="test"):
        """A running job's step fails, and the job goes on with an `always()` step."""
        self.runs[run_id].jobs[name].step_failed = True

    def unrouted(self):
        """The runs in which a job waits for `route`."""
        self.catch_up()
        return sorted(self._unrouted)

    def route(self, run_id, labels):
        self.catch_up()
        self._unrouted.discard(run_id)
        self.runs[run_id].picked = as_list(labels)
        self._progress(self.runs[run_id])

    def cancel(self, run_id, force=False, told=(STOPPED,)):
        """As a person would. It takes a few seconds, and only `force` stops `always` jobs."""
        self.catch_up()
        run = self.runs[run_id]
        self._at(self.now + CANCEL_TAKES, self._cancel, run, run.attempt, force, told)

    def rerun_job(self, run_id, name):
        """As a person would. The other jobs are listed again, even those that failed."""
        self.rerun(run_id, only=name)

    def rerun(self, run_id, failed_only=False, only=None):
        """As a person would. Only a whole re-run picks its labels anew."""
        self.catch_up()
        run = self.runs[run_id]
        passed = [job for job in run.jobs.values() if failed_only and job.conclusion == "success"]
        passed += [job for name, job in run.jobs.items() if only not in (None, name)]
        again = {name for name, job in run.jobs.items() if job not in passed}
        for spec in run.specs:
            again |= {spec.name} if again & set(spec.needs) else set()
        run.attempt, run.started, run.conclusion, run.cancelled = run.attempt + 1, self.now, None, False
        run.picked, run.jobs = run.picked if failed_only else None, {}
        for job in passed:
            if job.spec.name not in again:  # Inherited: created now, with its old start and end.
                copy = replace(job, id=next(self._ids), attempt=run.attempt, created=self.now)
                run.jobs[job.spec.name] = self.jobs[copy.id] = copy
        self._progress(run)

    def revive(self, labels):
        self.fleet(labels, stalled=False)

    def pass_time(self, seconds):
        self.clock.advance(seconds)

    def push(self, run_id):
        """A new commit on that run's branch."""
        run = self.runs[run_id]
        return self.add_run(Spec(), workflow=run.workflow, event=run.event, branch=run.branch)

    def pull_number(self, head, branch):
        """Pull requests share their numbers with issues, so they start well above those."""
        return FIRST_PULL + list(self.pulls).index((head, branch))

    def close_pull(self, run_id, merged_as=None):
        source = self.source_of(run_id)
        self.pulls[source] = False
        if pull := self.pull_details.get(source):
            pull.closed, pull.merge_sha = self.clock.now(), merged_as
            pull.merged = pull.closed if merged_as else None
            if merged_as and pull.base == "main":
                self.trunk.setdefault(merged_as, f"{pull.title} (#{self.pull_number(*source)})")

    def pull_of(self, run_id):
        return self.pull_number(*self.source_of(run_id))

    def source_of(self, run_id):
        """The repository and the branch of the run's pull request, which a copied branch tests from afar."""
        run = self.runs[run_id]
        own = run.head_repository, run.branch
        if own in self.pulls:
            return own
        return next((source for source, pull in self.pull_details.items() if pull.sha == run.sha), own)

    def delete_run(self, run_id):
        del self.runs[run_id]

    def state(self, run_id):
        """A run's latest attempt as plain values."""
        self.catch_up()
        run = self.runs[run_id]
        told = ("labels", "status", "conclusion", "created", "started", "ended")
        jobs = {name: {key: getattr(job, key) for key in told} for name, job in run.jobs.items()}
        told = ("id", "workflow", "attempt", "status", "conclusion", "created", "started", "updated")
        told += ("event", "branch", "sha")
        return {**{key: getattr(run, key) for key in told}, "jobs": jobs}

    def states(self, workflow=None):
        return [self.state(run.id) for run in self.runs.values() if workflow in (None, run.workflow)]

    def live_runs(self, workflow=None):
        self.catch_up()
        return sum(
            run.status != "completed" and workflow in (None, run.workflow) for run in self.runs.values()
        )

    def reruns(self):
        return [act for act in self.acts if act.what.startswith("rerun")]

    def cancels(self):
        return [act for act in self.acts if act.what.endswith("cancel")]

    # The simulation.

    def catch_up(self):
        while self._events and self._events[0][0] <= self.clock.now():
            self.now, _, action, arguments = heapq.heappop(self._events)
            action(*arguments)
        self.now = self.clock.now()

    def _at(self, time, action, *arguments):
        heapq.heappush(self._events, (time, next(self._order), action, arguments))

    def _fleet(self, labels):
        return self.fleets.setdefault(frozenset(label.lower() for label in labels), Fleet())

    def _progress(self, run):
        for spec in run.specs:
            needed = [run.jobs.get(name) for name in spec.needs]
            if spec.name in run.jobs or not all(job and job.status == "completed" for job in needed):
                continue
            skip = not spec.always and (run.cancelled or any(job.conclusion != "success" for job in needed))
            labels = run.picked if spec.labels == PICK else as_list(spec.labels)
            if labels is None and not skip:
                self._unrouted.add(run.id)
                continue
            job = Job(next(self._ids), run, run.attempt, spec, labels or [], self.now)
            run.jobs[spec.name] = self.jobs[job.id] = job
            if skip:
                job.status, job.conclusion, job.ended = "completed", "skipped", self.now
            else:
                job.held = True
        for job in list(run.jobs.values()):
            before = run.jobs.get(job.spec.held_by)
            if job.held and (not before or before.status == "completed"):
                job.held = False
                self._fleet(job.labels).queue.append(job)
                self._dispatch(self._fleet(job.labels))
        self._show(run)

    def _tell(self, what, run, *details):
        self._notices.append(Notice(what, run.id, run.workflow, run.attempt, *details))

    def _show(self, run):
        statuses = {job.status for job in run.jobs.values()}
        if len(run.jobs) == len(run.specs) and statuses == {"completed"}:
            bad = any(job.conclusion not in ("success", "skipped") for job in run.jobs.values())
            status = "completed"
            run.conclusion = "cancelled" if run.cancelled else "failure" if bad else "success"
        else:  # One waiting job makes the run read `queued`, even while others run.
            status = run.shows or ("queued" if "queued" in statuses or not statuses else "in_progress")
        if status != run.status:
            run.status, run.updated = status, self.now
            self._tell(status, run, run.conclusion)

    def _dispatch(self, fleet):
        while fleet.queue and not fleet.stalled and fleet.busy < fleet.size:
            job = fleet.queue.pop() if fleet.newest_first else fleet.queue.popleft()
            if job.status == "queued":
                fleet.busy += 1
                self._at(self.now + fleet.boot, self._start, job, fleet)

    def _start(self, job, fleet):
        if job.status != "queued" or fleet.stalled:
            fleet.busy -= 1
            fleet.queue.appendleft(job)
            self._dispatch(fleet)
            return
        if job.spec.then and job.attempt > job.spec.attempts:
            job.spec = job.spec.then
        job.status, job.started, spec = "in_progress", self.now, job.spec
        if spec.seconds is not None:
            result = (spec.conclusion, spec.annotations) if job.attempt <= spec.attempts else ("success", ())
            self._at(self.now + spec.seconds, self._end, job, *result)
        if fleet.loses_after is not None:
            self._at(self.now + fleet.loses_after, self._lose, job)
        self._show(job.run)

    def _lose(self, job):
        if job.status != "completed" and self._fleet(job.labels).reclaims:
            lines = "".join(f"##[error]{each[1]}\n" for each in (SHUT_DOWN, STOPPED))
            job.spec, job.run.cancelled = replace(job.spec, log=(job.spec.log or "") + lines), True
            self._end(job, "cancelled", [SHUT_DOWN, STOPPED])
        elif job.status != "completed":
            job.spec = replace(job.spec, steps=(("Run", None),))
            self._end(job, "failure", [LOST])

    def _end(self, job, conclusion, annotations):
        if job.status == "completed":
            return
        job.status, job.conclusion, job.ended = "completed", conclusion, self.now
        job.annotations, job.log = (
            tuple(annotations),
            job.spec.passing_log if conclusion == "success" else job.spec.log,
        )
        self._tell("job", job.run, conclusion, job.spec.name)
        if job.started is not None:
            self._fleet(job.labels).busy -= 1
            self._dispatch(self._fleet(job.labels))
        self._progress(job.run)

    def _cancel(self, run, attempt, force, told):
        if run.attempt != attempt or run.status == "completed":
            return
        run.cancelled = True
        self._unrouted.discard(run.id)
        while doomed := [
            job for job in run.jobs.values() if job.status != "completed" and (force or not job.spec.always)
        ]:
            self._end(doomed[0], "cancelled", told)
        self._progress(run)
