"""Puts an upgrade's old version where it would be on the real cluster."""

import re
from collections.abc import Sequence

from steadyci.core.errors import Failed
from steadyci.gate.finding import Finding
from steadyci.kwok.assumed import CRDS, SCHEDULER, Assumed
from steadyci.kwok.cluster.cluster import Cluster
from steadyci.kwok.deploy.deployer import OLD_VERSION, Deploy
from steadyci.kwok.kube.objects import DEFINITIONS, JOBS, PODS, lookup, owners, uid
from steadyci.kwok.model import CaseSetup
from steadyci.kwok.pools import nvidia
from steadyci.kwok.verdict.judge import Verdict
from steadyci.kwok.workloads.workload import Look

_BETWEEN_DEPLOYS = 3600  # In seconds. A Job that is kept for longer may well meet the next deploy.
_NOT_HELMS = re.compile(r'(\w+) "(\S+)" in namespace "\S*" exists and cannot be imported')
_REJECTED = re.compile(r"(\w+) (?:\S+/)?(\S+) was rejected by the API server")


def can_be_supplied(cures: Sequence[str], setup: CaseSetup) -> list[str]:
    """Return the cures that are not assumed yet. MIG is left out, as it takes whole GPUs away."""
    lacking = {cure for cure in cures if not setup.expected.assumed.has(cure)}
    return sorted(cure for cure in lacking if not cure.startswith("mig="))


def supplying(setup: CaseSetup, items: Sequence[str]) -> CaseSetup:
    """Return the setup as it would be with these in the input `assume` too."""
    added = Assumed().adding(items)
    admission = setup.cloud.admission
    schedulers = (*admission.schedulers, *added.names(SCHEDULER))
    return setup._replace(
        pools=[nvidia.with_assumed(pool, added) for pool in setup.pools],
        cloud=setup.cloud._replace(admission=admission._replace(schedulers=schedulers)),
        expected=setup.expected._replace(assumed=setup.expected.assumed.adding(items)),
    )


def install_after(
    deploy: Deploy, supplied: Sequence[str], fault: Failed | None, verdict: Verdict
) -> Deploy | None:
    """Return the install that must follow an upgrade for which we `supplied` something, if one must.

    The new version must not pass on what only the old one was given.
    """
    if not supplied:
        return None
    if not fault:
        said = f"The upgrade was tested with `assume: {', '.join(supplied)}`, which the old version needs."
        findings = [*deploy.findings, *verdict.doubts, Finding.note(OLD_VERSION, said)]
        return deploy._replace(upgrade=None, findings=findings)
    return install_after_clash(deploy, supplied, fault)


def install_after_clash(deploy: Deploy, supplied: Sequence[str], fault: Failed) -> Deploy | None:
    """Return the install to test in place of an upgrade that failed only on what we `supplied`."""
    if brought := _met_what_was_supplied(fault.message, Assumed().adding(supplied)):
        return deploy.without_upgrade(f"The old version is itself broken: only the new one makes {brought}.")
    return None


def _met_what_was_supplied(said: str, supplied: Assumed) -> str:
    """Return the object if the new version brings what the old one lacked, and ours stood in its way."""
    found = _NOT_HELMS.search(said) or _REJECTED.search(said)
    if not found:
        return ""
    kind, name = found.groups()
    is_definition = kind == DEFINITIONS.kind and supplied.has(CRDS)
    return f"{kind} {name}" if is_definition or supplied.has(f"{kind}/{name}") else ""


def delete_expired_jobs(cluster: Cluster, look: Look) -> None:
    """Delete the Jobs that their ttlSecondsAfterFinished would have, and their pods. None ends here."""
    for workload in look.judged:
        job = workload.item
        if job["kind"] != JOBS.kind or job.get("apiVersion", JOBS.api_version) != JOBS.api_version:
            continue
        ttl = lookup(job, "spec.ttlSecondsAfterFinished")
        if ttl is None or ttl > _BETWEEN_DEPLOYS or not cluster.may_change(job):
            continue
        cluster.api.delete(JOBS, job)
        for pod in look.pods:
            if uid(job) in owners(pod):
                cluster.api.delete(PODS, pod)
