"""Words the ways in which a script can end badly. Pure: the result and the judgement are passed in."""

from steadyci.core.errors import Dependency, Transient, Unavailable
from steadyci.core.text import format_duration
from steadyci.remote.script import ScriptResult
from steadyci.triage.classify.failed_job import FailedJob

# A script may have caused the death of its machine, so rescue repeats such a run once at most.
DURING_SCRIPT = {"during_script": True}


def describe(result: ScriptResult, subject: str, timeout: float, hint: str = "") -> str:
    """Return why a script failed, or nothing if it passed. `hint` follows a command that was not found."""
    if result.timed_out:
        return f"{subject} was ended at its timeout of {format_duration(timeout)}."
    if result.exit_code is None:
        return f"{subject}'s exit code is lost, because something on the machine killed its supervisor."
    full = "" if result.whole_log else " Its log is incomplete, as the machine's disk is full. Raise disk-gb."
    missing = f" That usually means a command was not found.{hint}" if result.exit_code == 127 else ""
    return f"{subject} exited with {result.exit_code}.{missing}{full}" if result.exit_code or full else ""


def log_tells_cause(result: ScriptResult) -> bool:
    """Whether the script failed by itself and left a whole log, so that the log may be judged."""
    return bool(result.exit_code) and result.whole_log and not result.timed_out and not result.out_of_memory


def broken_gpu(name: str, evidence: str, failure: str = "") -> Unavailable:
    message = f"A GPU of {name} is broken: {evidence}. {failure}".strip()
    return Unavailable(Dependency.MACHINE, message, probe=DURING_SCRIPT)


def outage(found: FailedJob, subject: str) -> Unavailable:
    """Return the error for an outage that a log shows. It is `Transient` if a repeat here may pass."""
    message = f"{subject} was ended by an outage ({found.describe()})"
    probe = {"inferred": found.rule != "declared", "rule": found.rule, "service": found.dependency}
    if found.dependency == "gpu":
        return Unavailable(Dependency.MACHINE, message, probe=probe | DURING_SCRIPT)
    return Transient(Dependency.EXTERNAL, message, probe=probe)
