"""A sweep beside other work. It tries once and never waits, because the next one tries again."""

from collections.abc import Callable

from steadyci.brev.api import BrevApi
from steadyci.brev.leasing import names, sweep
from steadyci.core.errors import Failed, Refused, Transient
from steadyci.core.runtime import Runtime


def run(
    api: BrevApi,
    org_id: str,
    run_state: Callable[[int], sweep.RunState | None],
    runtime: Runtime,
    warn: Callable[[str], None],
    *,
    dry_run: bool = False,
) -> None:
    """Ask Brev to delete the repository's machines that are due. `run_state` is None for an unknown run."""
    env, clock, report = runtime
    try:
        listed = [machine for machine in api.workspaces(org_id) if machine.status != "DELETING"]
    except (Failed, Transient) as error:
        warn(f"Could not look for machines that were left behind: {error}")
        return
    # Asking for a run may cost a request, and the oldest are the likeliest to have ended.
    for lease in sorted(sweep.owned(listed, names.owner(env)), key=lambda lease: lease.name.run):
        name = lease.name
        why = sweep.why_due(name, clock.now())
        if not why and name.run:
            why = sweep.why_due(name, clock.now(), run_state(name.run))
        if not why:
            continue
        report.keep_visible(name.text)
        if dry_run:
            report.paragraph(f"Dry run: would delete {name}, because {why}.")
            continue
        try:
            api.delete(lease.instance_id)
        except Transient as error:
            warn(f"Could not delete {name}, although {why}: {error}. The next sweep tries again.")
            return
        except Refused as error:
            if error.status != 404:
                fix = " Use an API key with Read & Write access." if error.status in (401, 403) else ""
                warn(f"Could not delete {name}, which bills on although {why}: {error}{fix}")
        except Failed as error:
            warn(f"Could not delete {name}: {error}")
        else:
            report.paragraph(f"Asked Brev to delete {name}, because {why}.")
