"""The ways a command can end badly. Only `cli` turns them into exit codes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import Enum
from typing import Generic, TypeVar

EXIT_CODES = {"ok": 0, "failed": 1, "unmapped": 2, "unavailable": 75}


class Dependency(str, Enum):
    """Someone else's service. The values stand in annotation titles, so they never change."""

    BREV_API = "brev-api"
    BREV_CATALOG = "brev-catalog"
    MACHINE = "machine"
    SSH = "ssh"
    CLUSTER = "cluster"
    GITHUB_API = "github-api"
    MERGE_BLOCK = "merge-block"
    DOWNLOAD = "download"
    EXTERNAL = "external"  # It is a service that the user's own command depends on.
    UPSTREAM = "upstream"  # The gate says this of a job that passed on its verdict without the reason.


class SteadyError(Exception):
    """An expected failure, whose message gives the cause and the fix."""

    verdict = "failed"

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


class Failed(SteadyError):
    """The change, an input or a credential is wrong. The keywords go to its annotation."""

    def __init__(
        self, message: str, *, file: str | None = None, line: int | None = None, title: str = ""
    ) -> None:
        super().__init__(message)
        self.title = title
        self.file = file
        self.line = line

    @property
    def faults(self) -> list["Failed"]:
        """Return the single failures that this one stands for."""
        return [self]

    def __str__(self) -> str:
        if self.file is None:
            return self.message
        return f"{self.file}:{self.line}: {self.message}" if self.line else f"{self.file}: {self.message}"


class DiskFull(Failed):
    """One of the runner's files could not be written for lack of space."""


class Faults(Failed):
    """Several failures, reported in one run."""

    def __init__(self, faults: Iterable[Failed]) -> None:
        self._faults = list(faults)
        super().__init__(f"{len(self._faults)} problems. The first: {self._faults[0]}")

    @property
    def faults(self) -> list[Failed]:
        return self._faults


E = TypeVar("E", bound=SteadyError)


class ErrorList(Generic[E]):
    """Collects errors of one kind, so that the first does not stop the work that follows it."""

    def __init__(self, kind: type[E]) -> None:
        self._kind = kind
        self.errors: list[E] = []

    def add(self, error: E, /) -> None:
        self.errors.append(error)

    @contextmanager
    def collect(self, on_error: Callable[[E], None] | None = None) -> Iterator[None]:
        try:
            yield
        except self._kind as error:
            self.add(error)
            if on_error:
                on_error(error)


class FaultList(ErrorList[Failed]):
    """Collects faults in users' inputs and files, so that one run reports them all."""

    def __init__(self) -> None:
        super().__init__(Failed)

    def add(self, fault: Failed) -> None:
        self.errors += fault.faults

    def raise_any(self) -> None:
        faults = list({str(fault): fault for fault in self.errors}.values())
        if faults:
            raise faults[0] if len(faults) == 1 else Faults(faults)


class Unmapped(SteadyError):
    """No node profile fits a recipe."""

    verdict = "unmapped"


class Unavailable(SteadyError):
    """Someone else's service is down. `probe` holds what a later check of it needs (JSON values)."""

    verdict = "unavailable"

    def __init__(
        self, dependency: Dependency, message: str, *, probe: Mapping[str, object] | None = None
    ) -> None:
        super().__init__(message)
        self.dependency = dependency
        self.probe = dict(probe or {})


class Transient(Unavailable):
    """A fault that may be gone at the next attempt.

    `sent` is false only when the request certainly never left, so that even a write is safe to repeat.
    """

    def __init__(
        self,
        dependency: Dependency,
        message: str,
        *,
        probe: Mapping[str, object] | None = None,
        status: int | None = None,
        retry_after: float | None = None,
        sent: bool = True,
    ) -> None:
        super().__init__(dependency, message, probe=probe)
        self.status = status
        self.retry_after = retry_after
        self.sent = sent


class Refused(Failed):
    """A final HTTP error. `detail` is the service's own explanation."""

    def __init__(self, message: str, *, status: int, detail: str) -> None:
        super().__init__(message)
        self.status = status
        self.detail = detail
