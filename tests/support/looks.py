"""Workloads as a look at a cluster would give them, for the tests that run none."""

from steadyci.kwok.workloads import controllers
from steadyci.kwok.workloads.workload import Look


def look(*objects, failed_creates=None):
    pods = [item for item in objects if item["kind"] == "Pod"]
    others = [item for item in objects if item["kind"] != "Pod"]
    return Look(controllers.workloads(others, pods, failed_creates or {}), others, pods, failed_creates or {})


def state(*objects, failed_creates=None, **fields):
    """Return the workloads. The first one gets the `fields`."""
    workloads = look(*objects, failed_creates=failed_creates).workloads
    for name, value in fields.items():
        assert hasattr(workloads[0], name)
        setattr(workloads[0], name, value)
    return workloads
