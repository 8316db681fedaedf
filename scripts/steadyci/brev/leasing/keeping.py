"""`keep-on-failure`: marks a lease as kept, and says how to reach its machine and what it costs."""

from steadyci.brev.leasing.lease import LeaseFile, cleanup_command
from steadyci.brev.leasing.names import MachineName
from steadyci.core.errors import Failed
from steadyci.core.runtime import Runtime
from steadyci.core.text import format_duration
from steadyci.core.timestamps import format_time


def keep(file: LeaseFile, price_per_hour: float | None, runtime: Runtime) -> bool:
    """Return whether the machine is kept. If so, only a sweep or a cleanup by name alone deletes it."""
    _, clock, report = runtime
    name = file.lease.name
    file.kept = True
    try:
        file.update()
    except Failed as error:
        file.kept = False
        report.warning(f"{name} is not kept, because its lease cannot say so. {error}")
        return False
    latest = f"{format_time(name.expires)} UTC"
    if name.run:
        until = f"for {format_duration(name.keep)} after this run ends, and at most until {latest}"
    else:
        until = f"until {latest} (its max-age, because it belongs to no workflow run)"
    cost = _cost(name, price_per_hour, clock.now())
    message = (
        f"Kept {name} {until}; the next sweep then deletes it. {cost} "
        f"To connect: `brev refresh && ssh {name}`, and the files are in ~/steadyci. "
        f"To delete it now: {cleanup_command([name])}."
    )
    report.annotate("notice", message, title="steadyci kept a machine")
    report.summarize(message)
    return True


def _cost(name: MachineName, price_per_hour: float | None, now: float) -> str:
    if price_per_hour is None:
        return "Brev lists no price for it."
    usual = price_per_hour * (name.keep / 3600)
    most = price_per_hour * (max(name.expires - now, 0) / 3600)
    total = f"about {usual:.2f} USD, and at most {most:.2f} USD" if name.run else f"about {most:.2f} USD"
    return f"At {price_per_hour:.2f} USD an hour that costs {total}, without the disk."
