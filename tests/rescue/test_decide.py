"""Every transition of the rescue's state machine, as a table: an entry and an observation give an action."""

import sys
from dataclasses import replace

import pytest

from steadyci.core import outage
from steadyci.core.errors import Dependency, Unavailable
from steadyci.core.outage import Outage
from steadyci.github.model import Annotation, Job, JobStep, Run
from steadyci.rescue import decide as module
from steadyci.rescue import staying
from steadyci.rescue.model import (
    Forget,
    Keep,
    Observation,
    Occasion,
    OrderReply,
    Pause,
    PlanCancel,
    Read,
    RescueSettings,
    RunOutcome,
    Send,
    Store,
)
from steadyci.rescue.recovery import trials
from steadyci.rescue.state import (
    CANCEL_PLANNED,
    CANCELLED,
    CLEAR,
    LEFT,
    READING,
    RERUN,
    WAITING,
    RunEntry,
    job_key,
)
from steadyci.triage.classify.failed_job import FailedJob, Failure

NOW = 100_000.0
SETTINGS = RescueSettings(
    ["ci.yml"], None, max_attempts=3, max_wait=9000, batch_size=5, dry_run=False, timers=[600]
)
FAILED = Run(7, 1, "completed", "failure", "ci.yml", 1, "push", "a/b", "main", "sha", 0, 0, NOW - 60, False)
LIVE = FAILED._replace(status="queued", conclusion="", started=NOW - 900)
STOPPED = FAILED._replace(conclusion="cancelled")

BROKEN = Job(1, 7, 1, "test", "completed", "failure", "cpu", NOW - 900, NOW - 800, NOW - 700, 1, 1)
QUEUED = Job(2, 7, 1, "gpu", "queued", "", "gpu", NOW - 900, None, None, 0, 2)
RUNNING = BROKEN._replace(status="in_progress", conclusion="", ended=None, failed_steps=0)
UNQUEUED = QUEUED._replace(status="completed", conclusion="cancelled", ended=NOW - 5)
INTERRUPTED = UNQUEUED._replace(started=NOW - 500)

DOWN = Outage(Dependency.BREV_API, {})
SAYS_OUTAGE = {1: [Annotation(True, *outage.annotation(Unavailable(Dependency.BREV_API, "It is down.")))]}
SAYS_BROKEN = {1: [Annotation(True, "", "Process completed with exit code 1.")]}

RECOVERED = RunOutcome("rerun", "recovered", "Available again: brev-api.")
MOVED = RunOutcome("rerun", "stalled", "It was stuck on a stalled label, and picks a route anew.")


def entry(state, at=NOW, attempt=1, **fields):
    return RunEntry("ci.yml", attempt, state, at, **fields)


def left(why, attempt=1, warning="", notes=()):
    return Store(entry(LEFT, attempt=attempt, why=why, notes=list(notes)), warning=warning)


def seen(occasion, **fields):
    return Observation(7, occasion, NOW, NOW, **fields)


def ended(listed=FAILED, **fields):
    return seen(Occasion.ENDED, listed=listed, **fields)


def live(listed=LIVE, occasion=Occasion.LIVE, **fields):
    return seen(occasion, listed=listed, stalled_queues={"gpu"}, **fields)


def due(**fields):
    return live(occasion=Occasion.CANCEL_DUE, **fields)


def stored(**fields):
    return seen(Occasion.STORED, stored_outages=[DOWN], **fields)


def replied(order, refusal, run=FAILED, **fields):
    return stored(reply=OrderReply(Send(order, run, RECOVERED), refusal), **fields)


def timer(state):
    return f"No probe tells if brev-api is back; the timer {state}."


TEST = [job_key("test")]
READ_ALL = entry(READING, jobs_read=1, outages=["key"])
WAITS = entry(WAITING, NOW - 60)
BACK = {"probes": [(DOWN, True)]}
PLANNED, OURS, OVERDUE = (
    entry(CANCEL_PLANNED, NOW - 10),
    entry(CANCELLED, NOW - 10),
    entry(CANCELLED, NOW - 300),
)
OVER = {"current": STOPPED, "unwanted": ""}
BROKE = left("real-failure", notes=['Job "test".'])

TRIAGE = {"triage": True, "max_attempts": 9}
BY_LOG = {"annotations": SAYS_BROKEN, "logs": {1: FailedJob("outage", "pip", "package-index", 5, "503")}}
INFERRED = Outage(Dependency.EXTERNAL, {"inferred": True, "service": "package-index"})
NOTE = 'Job "test": an outage of package-index, by the rule pip: 503'
DIED = Unavailable(Dependency.MACHINE, "It died.", probe={"during_script": True})
SAYS_DIED = [Annotation(True, *outage.annotation(DIED))]
EARLIER = BROKEN._replace(id=9)


DROPPED = BROKEN._replace(queue="gpu", failed_steps=0, bad_steps=(JobStep("Test", "", NOW - 800, None),))
SAYS_LOST = {1: [Annotation(True, "", "The self-hosted runner lost communication with the server.")]}
WITH_FLEET = Outage(Dependency.EXTERNAL, {"inferred": True, "service": "fleet"})
SICK = {"sick_queues": {"gpu": NOW}}
DROPPED_NOTE = 'Job "test", step "Test"'
BLAMED = entry(LEFT, why="real-failure", lost_on="gpu", notes=[f"{DROPPED_NOTE}."])


def second_death(earlier=None, told=None):
    annotations = {1: SAYS_DIED, **({9: told} if told else {})}
    jobs = [BROKEN._replace(attempt=2)]
    return ended(FAILED._replace(attempt=2), jobs=jobs, annotations=annotations, earlier_jobs=earlier)


UNEXPLAINED = FailedJob("change", "unknown", failures=[Failure("error", "key")])
SYMPTOMS = [trials.symptom(UNEXPLAINED)]
NO_RULE = {"jobs": [BROKEN], "annotations": SAYS_BROKEN, "logs": {1: UNEXPLAINED}}
SHARED = Outage(Dependency.EXTERNAL, {"inferred": True, "service": "shared"})
ALONE = entry(LEFT, why="real-failure", notes=['Job "test".'], symptoms=SYMPTOMS)
STRUCK = entry(WAITING, NOW - 60, symptoms=SYMPTOMS, shared=True)
TRIED = {3: entry(RERUN, symptoms=SYMPTOMS, shared=True, trial=3)}
FOLLOWS = replace(STRUCK, trial=3)


def shared(**fields):
    return seen(Occasion.STORED, stored_outages=[SHARED], probes=[], **fields)


def after_trial(conclusion, **fields):
    return shared(trials={3: FAILED._replace(id=3, conclusion=conclusion)}, **fields)


FIRST_DEATH = Store(
    entry(READING, attempt=2, jobs_read=1, jobs=TEST), again=True, outages=[(DIED.dependency, DIED.probe)]
)

TABLE = {
    "a runner that was lost on a healthy label is a real failure, and the label is noted": (
        entry(READING),
        ended(jobs=[DROPPED], annotations=SAYS_LOST),
        Store(BLAMED),
    ),
    "it is judged again once that label is found sick": (
        BLAMED,
        ended(**SICK),
        Store(entry(READING, NOW - 60), again=True),
    ),
    "but not if the label fell sick much later": (BLAMED, ended(sick_queues={"gpu": NOW + 20_000}), Keep()),
    "a runner that was lost on a sick label is an outage": (
        entry(READING),
        ended(jobs=[DROPPED], annotations=SAYS_LOST, **SICK),
        Store(
            entry(
                READING,
                jobs_read=1,
                jobs=TEST,
                lost_on="gpu",
                notes=[f"{DROPPED_NOTE}: its runner on gpu was lost."],
            ),
            again=True,
            outages=[WITH_FLEET],
        ),
    ),
    "unless a step had failed first": (
        entry(READING),
        ended(jobs=[DROPPED], annotations={1: [*SAYS_BROKEN[1], *SAYS_LOST[1]]}, **SICK),
        left("real-failure", notes=[f"{DROPPED_NOTE}."]),
    ),
    "such a run is repeated whole and at once": (
        entry(WAITING, lost_on="gpu"),
        seen(Occasion.STORED, stored_outages=[WITH_FLEET], probes=[], current=FAILED, unwanted=""),
        Send(
            "rerun",
            FAILED,
            RunOutcome("rerun", "stalled", "It lost its runner on a sick label, and picks a route anew."),
        ),
    ),
    "a run that has waited past spill-after is moved": (
        entry(CANCEL_PLANNED),
        due(jobs=[QUEUED], full_queues={"gpu": 900}),
        Send("cancel", LIVE),
    ),
    "a run that has not is left in the queue": (
        entry(CANCEL_PLANNED),
        due(jobs=[QUEUED], full_queues={"gpu": 901}),
        Store(entry(CLEAR)),
    ),
    "no running job is interrupted to leave a full label": (
        entry(CANCEL_PLANNED),
        due(jobs=[QUEUED, RUNNING], full_queues={"gpu": 900}),
        Store(entry(CLEAR)),
    ),
    # A list shows that the run has ended.
    "a pass needs nothing": (None, ended(FAILED._replace(conclusion="success")), Keep()),
    "a cancelled run is looked up": (entry(READING), ended(STOPPED), Read("current")),
    "it gave way to a newer one": (
        entry(READING),
        ended(STOPPED, current=STOPPED, unwanted="superseded"),
        left("cancelled"),
    ),
    "a cancel that is not ours": (
        entry(READING),
        ended(STOPPED, current=STOPPED, jobs=[INTERRUPTED], annotations={2: []}),
        left("cancelled"),
    ),
    "it was cancelled between two jobs": (
        READ_ALL,
        ended(STOPPED, current=STOPPED, jobs=[BROKEN]),
        left("cancelled"),
    ),
    "a step that was allowed to fail may have left the other error": (
        entry(READING),
        ended(jobs=[BROKEN], annotations={1: [*SAYS_BROKEN[1], *SAYS_OUTAGE[1]]}),
        Read("allowed-errors", BROKEN),
    ),
    "a new failure is read": (None, ended(), Store(entry(READING, NOW - 60), again=True)),
    "a run that was clear has failed": (entry(CLEAR), ended(), Store(entry(READING, NOW - 60), again=True)),
    "a judged attempt is not judged twice": (entry(LEFT), ended(), Keep()),
    "a later attempt is judged anew": (
        entry(RERUN),
        ended(FAILED._replace(attempt=2)),
        Store(entry(READING, NOW - 60, 2), again=True),
    ),
    "reading starts with the jobs": (entry(READING), ended(), Read("jobs")),
    "deleted while reading": (entry(READING), ended(jobs=[], deleted=True), Forget()),
    "re-run while reading": (entry(READING), ended(jobs=[BROKEN._replace(attempt=2)]), Forget()),
    "each failed job is read": (entry(READING), ended(jobs=[BROKEN]), Read("annotations", BROKEN)),
    "a real failure": (entry(READING), ended(jobs=[BROKEN], annotations=SAYS_BROKEN), BROKE),
    "an outage is recorded": (
        entry(READING),
        ended(jobs=[BROKEN], annotations=SAYS_OUTAGE),
        Store(entry(READING, jobs_read=1, jobs=TEST), again=True, outages=[DOWN]),
    ),
    "a failure that no job explains is real": (entry(READING), ended(jobs=[]), left("real-failure")),
    "the last attempt met an outage": (
        replace(READ_ALL, attempt=3),
        ended(FAILED._replace(attempt=3), jobs=[BROKEN]),
        left("max-attempts", 3, "Gave up on run 7: attempt 3 met an outage too."),
    ),
    "the run is looked up before it waits": (READ_ALL, ended(jobs=[BROKEN]), Read("current")),
    "nobody wants it": (READ_ALL, ended(jobs=[BROKEN], current=FAILED, unwanted="closed"), left("closed")),
    "only outages": (
        READ_ALL,
        ended(jobs=[BROKEN], current=FAILED, unwanted=""),
        Store(entry(WAITING, outages=["key"])),
    ),
    "it has left the merge queue": (None, ended(FAILED._replace(event="merge_group")), left("merge-queue")),
    "a summary job is passed over": (
        entry(READING),
        ended(jobs=[BROKEN], annotations=SAYS_BROKEN),
        Store(entry(READING, jobs_read=1), again=True, outages=[]),
        {"summary_jobs": ["test"]},
    ),
    "only a summary job failed": (entry(READING, jobs_read=1), ended(jobs=[BROKEN]), BROKE),
    "a real failure may be flaky": (
        entry(READING),
        ended(jobs=[BROKEN], annotations=SAYS_BROKEN),
        Read("flaky", BROKEN),
        {"rerun_flaky": True},
    ),
    "a flaky run is repeated at once": (
        entry(WAITING, flaky=True),
        seen(Occasion.STORED, probes=[], current=FAILED, unwanted=""),
        Send(
            "rerun-failed-jobs",
            FAILED,
            RunOutcome("rerun", "flaky", "It failed only in ways that are known to be flaky."),
        ),
    ),
    # Its outage is only inferred.
    "the log is read": (
        entry(READING),
        ended(jobs=[BROKEN], annotations=SAYS_BROKEN),
        Read("log", BROKEN),
        TRIAGE,
    ),
    "the log shows a real failure": (
        entry(READING),
        ended(jobs=[BROKEN], annotations=SAYS_BROKEN, logs={1: FailedJob("change", "error", evidence="No.")}),
        left("real-failure", notes=['Job "test": No.']),
        TRIAGE,
    ),
    "the log shows an outage": (
        entry(READING),
        ended(jobs=[BROKEN], **BY_LOG),
        Store(entry(READING, jobs_read=1, jobs=TEST, notes=[NOTE]), again=True, outages=[INFERRED]),
        TRIAGE,
    ),
    "it has had two re-runs": (
        entry(READING, attempt=3),
        ended(FAILED._replace(attempt=3), jobs=[BROKEN], **BY_LOG),
        left("max-inferred", 3, notes=[NOTE]),
        TRIAGE,
    ),
    "its notes stay with the attempt": (
        replace(WAITS, notes=[NOTE], commented=WAITING),
        replied("rerun", ""),
        Store(entry(RERUN, notes=[NOTE], commented=WAITING), finding=RECOVERED),
    ),
    "a machine died in a later attempt": (entry(READING, attempt=2), second_death(), Read("earlier-jobs")),
    "the job had failed before": (
        entry(READING, attempt=2),
        second_death([EARLIER]),
        Read("annotations", EARLIER),
    ),
    "that was another outage": (
        entry(READING, attempt=2),
        second_death([EARLIER], SAYS_OUTAGE[1]),
        FIRST_DEATH,
    ),
    "that was in another step": (
        entry(READING, attempt=2),
        second_death([EARLIER._replace(bad_steps=(JobStep("Build", "", 0, None),))], SAYS_DIED),
        FIRST_DEATH,
    ),
    "a machine died twice in one step": (
        entry(READING, attempt=2),
        second_death([EARLIER], SAYS_DIED),
        left(
            "real-failure",
            2,
            notes=['Job "test": its machine died there twice, so it is the likely cause.'],
        ),
    ),
    # It waits for an outage to end.
    "it waited too long": (
        entry(WAITING, NOW - 9001),
        stored(),
        left(
            "max-wait",
            1,
            "Gave up on run 7 after waiting 2.5 h for brev-api, which is over max-wait. Re-run it by hand.",
        ),
    ),
    "the probes are asked": (WAITS, stored(), Read("probes")),
    "a probe meets the outage": (
        WAITS,
        stored(probes=[(DOWN, False)]),
        Store(replace(WAITS, seen_down=True), again=True),
    ),
    "still down": (
        replace(WAITS, seen_down=True),
        stored(probes=[(DOWN, False)]),
        Keep(RunOutcome("waiting", "outage", "Still unavailable: brev-api.")),
    ),
    "no probe, so the timer": (
        WAITS,
        stored(probes=[(DOWN, None)]),
        Keep(RunOutcome("waiting", "timer", timer("runs out in 9 min"))),
    ),
    "later runs are read before the timer": (
        replace(WAITS, jobs=TEST),
        stored(probes=[(DOWN, None)]),
        Read("passes"),
    ),
    "a probe that never saw the outage counts once": (
        replace(WAITS, attempt=2),
        stored(**BACK),
        Keep(RunOutcome("waiting", "timer", timer("runs out in 9 min"))),
    ),
    "the timer has run out": (
        entry(WAITING, NOW - 600),
        stored(probes=[(DOWN, None)], current=FAILED, unwanted=""),
        Send("rerun-failed-jobs", FAILED, RunOutcome("rerun", "timer", timer("has run out"))),
    ),
    "a full batch pauses": (WAITS, stored(**BACK, batch_full=True), Pause()),
    "deleted while waiting": (WAITS, stored(**BACK, deleted=True), Forget()),
    "someone re-ran it": (WAITS, stored(**BACK, current=FAILED._replace(attempt=2)), Forget()),
    "max-attempts was lowered": (
        entry(WAITING, attempt=3, seen_down=True),
        stored(**BACK, current=FAILED._replace(attempt=3)),
        left("max-attempts", 3),
    ),
    "is it still wanted": (WAITS, stored(**BACK, current=FAILED), Read("unwanted")),
    "superseded while waiting": (
        WAITS,
        stored(**BACK, current=FAILED, unwanted="superseded"),
        left("superseded"),
    ),
    "recovered": (
        WAITS,
        stored(**BACK, current=FAILED, unwanted=""),
        Send("rerun-failed-jobs", FAILED, RECOVERED),
    ),
    "recovered, with rerun-all-jobs": (
        WAITS,
        stored(**BACK, current=FAILED, unwanted=""),
        Send("rerun", FAILED, RECOVERED),
        {"whole_run": True},
    ),
    # GitHub has answered.
    "the re-run started": (WAITS, replied("rerun", ""), Store(entry(RERUN), finding=RECOVERED)),
    "another rescuer was first": (
        WAITS,
        replied("rerun", "It is already running"),
        Keep(RunOutcome("waiting", "running", "It is running, so someone else may have re-run it.")),
    ),
    "the re-run is refused": (
        WAITS,
        replied("rerun", "Too old"),
        left("refused", 1, "GitHub refused to re-run run 7: Too old"),
    ),
    "cancelled with nothing running": (
        PLANNED,
        replied("cancel", "", jobs=[QUEUED]),
        Store(entry(CANCELLED, quiet=True)),
    ),
    "cancelled with a job running": (
        PLANNED,
        replied("cancel", "", jobs=[QUEUED, RUNNING]),
        Store(entry(CANCELLED)),
    ),
    "never dispatched": (PLANNED, replied("cancel", "not been queued yet"), left("ghost")),
    "not dispatched yet": (PLANNED, replied("cancel", "not been queued yet", LIVE), Keep()),
    "forced": (OVERDUE, replied("force-cancel", ""), Keep()),
    # It is live while a label is stalled.
    "a judged live run": (entry(LEFT), live(), Keep()),
    "the look is noted first": (None, live(), Store(entry(CLEAR), again=True)),
    "a later look is noted too": (entry(CLEAR, NOW - 300), live(), Store(entry(CLEAR), again=True)),
    "its jobs are read": (entry(CLEAR), live(), Read("jobs")),
    "the watch has read them": (entry(CLEAR), live(seen_stuck=True), Read("current")),
    "a ghost": (entry(CLEAR), live(LIVE._replace(started=0), jobs=[]), left("ghost")),
    "it waits for another label": (
        entry(CLEAR),
        live(jobs=[QUEUED._replace(queue="cpu")]),
        Store(entry(CLEAR)),
    ),
    "a running job has failed a step": (
        entry(CLEAR),
        live(jobs=[QUEUED, RUNNING._replace(failed_steps=1)]),
        Store(entry(CLEAR)),
    ),
    "its failed job is read": (entry(CLEAR), live(jobs=[QUEUED, BROKEN]), Read("annotations", BROKEN)),
    "stuck, and broken": (
        entry(CLEAR),
        live(jobs=[QUEUED, BROKEN], annotations=SAYS_BROKEN),
        BROKE,
    ),
    "a person is cancelling it": (entry(CLEAR), live(jobs=[QUEUED, UNQUEUED]), left("cancelled")),
    "stuck on its last attempt": (
        entry(CLEAR, attempt=3),
        live(LIVE._replace(attempt=3), jobs=[QUEUED]),
        left("max-attempts", 3),
    ),
    "deleted while stuck": (entry(CLEAR), live(seen_stuck=True, deleted=True), Keep()),
    "it ended meanwhile": (entry(CLEAR), live(jobs=[QUEUED], current=FAILED), Keep()),
    "stuck and superseded": (
        entry(CLEAR),
        live(jobs=[QUEUED], current=LIVE, unwanted="superseded"),
        left("superseded"),
    ),
    "stuck": (entry(CLEAR), live(jobs=[QUEUED], current=LIVE, unwanted=""), PlanCancel()),
    # The plan to cancel it has just been stored.
    "the jobs are always read before a cancel": (PLANNED, due(seen_stuck=True), Read("jobs")),
    "it has begun to move": (PLANNED, due(jobs=[RUNNING]), Store(entry(CLEAR))),
    "still stuck": (PLANNED, due(jobs=[QUEUED]), Send("cancel", LIVE)),
    "a dry run cancels nothing": (entry(CLEAR), due(), Send("rerun", LIVE, MOVED), {"dry_run": True}),
    # We owe it a re-run.
    "it is looked up": (OURS, stored(), Read("current")),
    "deleted after the cancel": (OURS, stored(deleted=True), Forget()),
    "our cancel hit another rescuer's re-run": (
        replace(OURS, quiet=True),
        stored(current=LIVE._replace(attempt=2)),
        Store(replace(OURS, attempt=2), again=True),
    ),
    "re-run after our cancel": (OURS, stored(current=LIVE._replace(attempt=2, started=NOW)), Forget()),
    "it passed all the same": (PLANNED, stored(current=FAILED._replace(conclusion="success")), Forget()),
    "the cancel has time left": (OURS, stored(current=LIVE), Keep()),
    "did the cancel leave": (PLANNED, stored(current=LIVE), Read("jobs")),
    "it did": (PLANNED, stored(current=LIVE, jobs=[UNQUEUED]), Store(OURS, again=True)),
    "it may yet arrive": (PLANNED, stored(current=LIVE, jobs=[QUEUED]), Keep()),
    "it never left": (
        entry(CANCEL_PLANNED, NOW - 300),
        stored(current=LIVE, jobs=[QUEUED]),
        Store(entry(CLEAR)),
    ),
    "the cancel was ignored": (OVERDUE, stored(current=LIVE, jobs=[QUEUED]), Send("force-cancel", LIVE)),
    "closed after the cancel": (OURS, stored(current=STOPPED, unwanted="closed"), left("closed")),
    "a quiet cancel needs no reading": (
        replace(OURS, quiet=True),
        stored(**OVER),
        Send("rerun", STOPPED, MOVED),
    ),
    "any other is read": (OURS, stored(**OVER), Read("jobs")),
    "it failed by itself": (PLANNED, stored(current=FAILED, unwanted="", jobs=[BROKEN]), Forget()),
    "a job failed before the cancel": (
        OURS,
        stored(**OVER, jobs=[UNQUEUED, BROKEN], annotations=SAYS_BROKEN),
        BROKE,
    ),
    "a gate failed because of it": (
        OURS,
        stored(**OVER, jobs=[UNQUEUED, BROKEN._replace(started=NOW)]),
        Send("rerun", STOPPED, MOVED),
    ),
    "a person cancelled it while it ran": (PLANNED, stored(**OVER, jobs=[INTERRUPTED]), left("cancelled")),
    # Other changes may have the same failure.
    "no rule or test explains it": (entry(READING), ended(**NO_RULE), Read("shared", BROKEN), TRIAGE),
    "no other change has it": (entry(READING), ended(**NO_RULE, shared={1: ""}), Store(ALONE), TRIAGE),
    "others have it": (
        entry(READING),
        ended(**NO_RULE, shared={1: "others."}),
        Store(
            replace(STRUCK, state=READING, at=NOW, jobs_read=1, jobs=TEST, notes=['Job "test": others.']),
            again=True,
            outages=[SHARED],
        ),
        TRIAGE,
    ),
    "others have had it since": (
        replace(ALONE, at=NOW - 90),
        ended(entries={3: STRUCK}),
        Store(entry(READING, NOW - 60), again=True),
    ),
    "it waits already": (STRUCK, ended(entries={3: STRUCK}), Keep()),
    "it was judged after them": (ALONE, ended(entries={3: STRUCK}), Keep()),
    "a later pass is looked for": (STRUCK, shared(), Read("passes")),
    "no timer stands in for one": (
        replace(STRUCK, at=NOW - 8000),
        shared(passed_in=0),
        Keep(RunOutcome("waiting", "shared", "The same jobs have not passed in a later run yet.")),
    ),
    "after one it is the trial": (STRUCK, shared(passed_in=9), Store(replace(STRUCK, trial=7), again=True)),
    "the trial goes on": (replace(STRUCK, trial=7), shared(passed_in=9), Read("current")),
    "another run is the trial": (STRUCK, shared(entries=TRIED), Store(FOLLOWS, again=True)),
    "that run is looked up": (FOLLOWS, shared(), Read("trial")),
    "it has passed": (FOLLOWS, after_trial("success"), Read("current")),
    "its failure is not judged yet": (
        FOLLOWS,
        after_trial("failure", entries=TRIED),
        Keep(RunOutcome("waiting", "shared", "Run 3 had the same failure, and is repeated first.")),
    ),
    "it failed in the same way": (
        FOLLOWS,
        after_trial("failure", entries={3: ALONE}),
        Store(replace(FOLLOWS, state=LEFT, at=NOW, why="trial-failed")),
    ),
    "it was cancelled": (FOLLOWS, after_trial("cancelled", entries=TRIED), Read("passes")),
    # We have re-run it, or are done with it.
    "an old re-run is looked up": (entry(RERUN), stored(), Read("listed")),
    "it still runs": (entry(RERUN), stored(listed=LIVE._replace(attempt=2)), Keep()),
    "it has ended": (entry(RERUN), stored(listed=FAILED._replace(attempt=2)), Forget()),
    "it was deleted": (entry(RERUN), stored(deleted=True), Forget()),
    "a run that was left stays so": (entry(LEFT), stored(), Keep()),
    "no entry": (None, stored(), Keep()),
}


def decide(row):
    before, observation, _, *changes = row
    return module.decide(before, observation, SETTINGS._replace(**dict(*changes)))


@pytest.mark.parametrize("row", TABLE.values(), ids=TABLE)
def test_a_transition(row):
    untouched = repr(row)
    assert decide(row) == row[2]
    assert repr(row) == untouched


STAYS = {
    "a run waits": (entry(WAITING, NOW - 8000), True),
    "a fork's run has just failed": (entry(WAITING, fork=True), True),
    "a fork's run has waited an hour": (entry(WAITING, NOW - 3600, fork=True), False),
    "a shared failure waits for a pass": (entry(WAITING, shared=True), False),
    "a run is being cancelled": (entry(CANCELLED), True),
    "a re-run is under way": (entry(RERUN), True),
    "the last attempt is under way": (entry(RERUN, attempt=2), False),
    "a run is left alone": (entry(LEFT), False),
}


@pytest.mark.parametrize(("known", "stays"), STAYS.values(), ids=STAYS)
def test_what_a_job_stays_for(known, stays):
    assert staying.is_worth_staying_for(known, NOW, SETTINGS) is stays


def test_the_table_reaches_every_return():
    reached = set()

    def trace(frame, event, argument):
        if frame.f_code.co_filename == module.__file__:
            reached.add(frame.f_lineno)
            return trace
        return None

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        for row in TABLE.values():
            decide(row)
    finally:
        sys.settrace(previous)
    with open(module.__file__) as source:
        returns = {number for number, line in enumerate(source, 1) if line.lstrip().startswith("return ")}
    assert len(returns) > 60 and returns - reached == set()
