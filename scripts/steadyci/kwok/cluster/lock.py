"""Lets one steadyci at a time use a cluster, and records its case for the next run in case it is killed.

The lock is the ConfigMap `steadyci-lock`, and a stored format. Its holder renews it every second.
"""

import contextlib
import json
import os
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from steadyci.core import versioned
from steadyci.core.clock import Deadline, poll
from steadyci.core.errors import Dependency, Failed, Refused, SteadyError, Unavailable
from steadyci.core.runtime import Runtime
from steadyci.core.text import format_duration
from steadyci.kwok.kube.api import Api
from steadyci.kwok.kube.objects import CONFIG_MAPS, Object, title

VERSION = 1
NAME = "steadyci-lock"
RENEW_EVERY = 1.0
STALE_AFTER = 60.0


class OpenCase(NamedTuple):
    """A case that has not been cleared away. Times are the API server's, which counts whole seconds."""

    kind: str
    since: str
    older: list[str]  # These objects were made in that same second, but before the case.
    until: str = ""  # It is empty until another run finds the holder dead.


class Lock:
    def __init__(self, api: Api, runtime: Runtime, namespace: str = "default") -> None:
        self._api = api
        self._namespace = namespace
        self._path = CONFIG_MAPS.path(namespace, NAME)
        self._runtime = runtime
        self._holder = os.urandom(8).hex()
        self._held: Object = {}
        self._writing = threading.Lock()
        self._lost = False
        self._renewals = 0
        self.case: OpenCase | None = None

    @contextlib.contextmanager
    def hold(self, patience: float) -> Iterator[None]:
        """Wait for the lock. `case` is then what a dead holder left. The lock stays while a case is open."""
        stop = threading.Event()
        renewer = threading.Thread(target=self._renew_until, args=(stop,), daemon=True)
        try:
            self._acquire(patience)
            renewer.start()
            yield
        finally:
            stop.set()
            with contextlib.suppress(SteadyError):  # The next run takes over a lock that stays.
                self._release()

    def record(self, case: OpenCase | None) -> str:
        """Store the open case, and return the API server's time. Raise `Unavailable` if the lock was lost."""
        with self._writing:
            self.case = case
            self._write()
        self.check()
        return _renewed_at(self._held)

    def check(self) -> None:
        if self._lost:
            message = f"{self._api.name} was taken over by another run, which found this one silent."
            raise Unavailable(Dependency.CLUSTER, message)

    def _acquire(self, patience: float) -> None:
        clock, last_version, silent = self._runtime.clock, "", Deadline(self._runtime.clock, STALE_AFTER)

        def attempt() -> bool:
            nonlocal last_version, silent
            self._held = self._api.create(CONFIG_MAPS, self._body())
            found = self._held or self._api.call("GET", self._path, allow=(404,))
            if self._held or not found:
                return bool(self._held)
            stored = _read(found)
            if found["metadata"]["resourceVersion"] != last_version:
                if not last_version:
                    self._runtime.report.info("Another steadyci holds this cluster's lock.")
                last_version, silent = found["metadata"]["resourceVersion"], Deadline(clock, STALE_AFTER)
            if stored["holder"] != self._holder and silent.left and not _has_ended(stored["process"]):
                return False
            left = stored["case"] and OpenCase(**stored["case"])
            self.case = left and left._replace(until=left.until or _renewed_at(found))
            self._held = self._replace(found)
            return bool(self._held)

        if not poll(attempt, Deadline(clock, patience), lambda: clock.sleep(RENEW_EVERY / 2)):
            waited = format_duration(patience)
            message = f"{self._api.name} was in use by another steadyci for {waited}. Give each job its own."
            raise Unavailable(Dependency.CLUSTER, message)

    def _renew_until(self, stop: threading.Event) -> None:
        while not stop.wait(RENEW_EVERY):
            with self._writing, contextlib.suppress(SteadyError):
                if not stop.is_set():
                    self._write()

    def _write(self) -> None:
        if self._lost:
            return
        written = self._replace(self._held)
        if not written:  # A reply may have been lost, so only another holder's name means a takeover.
            found = self._api.call("GET", self._path, allow=(404,))
            written = self._replace(found) if found and _read(found)["holder"] == self._holder else {}
        self._lost = not written
        self._held = written or self._held

    def _release(self) -> None:
        with self._writing:
            if not self._held or self._lost:
                return
            if self.case:
                self._holder = ""  # Nobody holds it, so the next run clears the case away at once.
                self._replace(self._api.call("GET", self._path))
            else:
                self._api.delete(CONFIG_MAPS, self._held)

    def _replace(self, found: Object) -> Object:
        """Return nothing if someone else has written since `found` was read."""
        body = self._body(resourceVersion=found["metadata"]["resourceVersion"])
        return self._api.call("PUT", self._path, body=body, allow=(404, 409))

    def _body(self, **metadata: str) -> Object:
        self._renewals += 1
        record = {
            "version": VERSION,
            "holder": self._holder,
            "process": _process(os.getpid()) if self._holder else "none",
            "renewals": self._renewals,
            "case": self.case and self.case._asdict(),
        }
        return {
            "metadata": {"name": NAME, "namespace": self._namespace, **metadata},
            "data": {"lock": json.dumps(record)},
        }


def take(api: Api, runtime: Runtime, namespace: str, patience: float, stack: contextlib.ExitStack) -> Lock:
    """Hold the lock until `stack` closes. It lies in `namespace` only if we may not write in `default`."""
    for place in dict.fromkeys(("default", namespace)):
        lock = Lock(api, runtime, place)
        try:
            stack.enter_context(lock.hold(patience))
            break
        except Refused as error:
            if error.status != 403 or place == namespace:
                raise
    return lock


def _read(found: Object) -> dict[str, Any]:
    try:
        stored: dict[str, Any] = json.loads((found.get("data") or {}).get("lock", ""))
        versioned.version(stored, VERSION)
        for name in ("holder", "process"):
            versioned.field(stored, name, str)
        if case := versioned.field(stored, "case", dict, type(None)):
            for name, kind in zip(OpenCase._fields, (str, str, list, str), strict=True):
                versioned.field(case, name, kind)
            stored["case"] = {name: case[name] for name in OpenCase._fields}
    except versioned.OtherVersion as error:
        raise Failed(f"The cluster's {title(found)} {error}. Upgrade steadyci.") from None
    except ValueError:
        raise Failed(f"The cluster's {title(found)} is damaged. Delete it.") from None
    return stored


def _renewed_at(found: Object) -> str:
    metadata = found["metadata"]
    times = [writer["time"] for writer in metadata.get("managedFields") or () if "time" in writer]
    return str(max([metadata["creationTimestamp"], *times]))


def _process(pid: int) -> str:
    """Return a name that no other process on any computer has, or nothing if it is gone or unknown."""
    try:
        with open("/proc/sys/kernel/random/boot_id") as boot, open(f"/proc/{pid}/stat") as status:
            state, *fields = status.read().rpartition(")")[2].split()
            computer = f"{boot.read().strip()}/{os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return ""
    return "" if state == "Z" else f"{computer} {pid} {fields[18]}"


def _has_ended(process: str) -> bool:
    """A holder on this computer is known to be dead at once. Any other must first fall silent."""
    computer, _, rest = process.partition(" ")
    pid = rest.partition(" ")[0]
    if computer and computer == _process(os.getpid()).partition(" ")[0] and pid.isdecimal():
        return _process(int(pid)) != process
    return process == "none"
