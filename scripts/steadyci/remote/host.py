"""What a remote job needs from a machine, and how the machine is reached through outages."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from steadyci.core.clock import Deadline
from steadyci.core.errors import Dependency, Transient, Unavailable
from steadyci.core.waiting import NotYet, Waiter
from steadyci.gpu import cuda, health, nvidia_smi
from steadyci.remote.ssh import REPLY_TIMEOUT, Ssh

T = TypeVar("T")
_ALIVE_INTERVAL = 60  # While SSH is not up yet, the provider is asked about the machine this often.
_LAST_CHANCE = 120  # A machine that was not ready in time gets this long to answer SSH.


class Host:
    """Any machine that answers SSH.

    A provider overrides the methods from `check_alive` to `memory_advice`. `gpu_count` is the number of
    NVIDIA GPUs that were last seen, or None if that is not known. `checks_gpus` is the input gpu-check.
    `awaited_gpus` is set while a machine that was taken without a driver has not yet shown its GPUs.
    """

    def __init__(self, name: str, ssh: Ssh, waiter: Waiter) -> None:
        self.name = name
        self.ssh = ssh
        self.waiter = waiter
        self.gpu_count: int | None = None
        self.checks_gpus = True
        self.awaited_gpus: health.ExpectedGpus | None = None
        self._has_other_fault = False  # The last look found one that no driver would fix.

    def __str__(self) -> str:
        return self.name

    def check_alive(self) -> None:
        """Raise `Unavailable` if the machine is known to be gone, so that nobody waits for it."""

    def time_left(self) -> float:
        """Return for how many seconds the machine may still be used. No transfer takes longer."""
        return 86400

    def poll_interval(self) -> float:
        """Return the least time between two looks at a machine that is not ready."""
        return 0

    def should_have_gpus(self) -> bool | None:
        """Return whether NVIDIA GPUs were asked for, or None if that is not known."""
        return None

    def memory_advice(self) -> str:
        """Return what to tell a user whose script ran out of memory here."""
        return "Use a host with more RAM."

    def read_gpus(self, start_cuda: bool = True, through: Sequence[str] = ()) -> nvidia_smi.GpuReading:
        """`through` is a command that runs nvidia-smi elsewhere, such as in a container."""
        arguments = (str(nvidia_smi.TIMEOUT), cuda.probe_source() if start_cuda else "", *through)
        limit = REPLY_TIMEOUT + (nvidia_smi.TIMEOUT if start_cuda else 0)
        _, data = self.ssh.fetch("gpu", "", *arguments, most=nvidia_smi.OUTPUT_LIMIT, limit=limit)
        output = data.decode(errors="replace")
        if not (ended := re.fullmatch(r"(?s)(.*)\nexit ([0-9]{1,3})\n(.*)", output)):
            return nvidia_smi.read(nvidia_smi.TIMED_OUT, output)
        report, exit_code, of_cuda = ended.groups()
        return nvidia_smi.read(int(exit_code), report)._replace(cuda=cuda.read(of_cuda))

    def missing_driver(self, expected: health.ExpectedGpus) -> str:
        """After a wait that failed, return the fault if all that the machine lacks is a working driver."""
        if self._has_other_fault:
            return ""
        try:
            reading = self.reach(self.read_gpus, _LAST_CHANCE)
        except Unavailable:
            return ""
        finding = health.check(reading, expected)
        return finding.fault if finding.of_driver else ""

    def wait_for_ssh(self, deadline: Deadline) -> None:
        self.waiter.until(self._once_up(lambda: self.ssh.call("probe")), deadline)

    def wait_for_gpus(self, expected: health.ExpectedGpus, deadline: Deadline) -> nvidia_smi.GpuReading:
        """Wait until SSH answers and the GPUs work. A fault that no wait can fix ends this at once."""
        read, clock = self._once_up(self.read_gpus), self.waiter.clock
        first_seen: dict[float, Deadline] = {}  # Each kind of fault has its own time to pass.

        def look() -> nvidia_smi.GpuReading:
            reading = read()
            finding = health.check(reading, expected)
            fault, patience = finding.fault, finding.patience
            self._has_other_fault = not finding.of_driver
            message = f"The GPUs of {self.name} cannot be used: {fault}"
            if fault and first_seen.setdefault(patience, Deadline(clock, patience)).left:
                raise NotYet(Dependency.MACHINE, message, retry_after=self.poll_interval())
            if fault:
                raise Unavailable(Dependency.MACHINE, f"{message}.")
            for warning in finding.warnings:
                self.waiter.warn(warning)
            self.gpu_count = len(reading.gpus)
            return reading

        return self.waiter.until(look, deadline)

    def _once_up(self, call: Callable[[], T]) -> Callable[[], T]:
        """Wrap a call to a new machine, for which a failure of SSH only means that it is not up yet."""
        next_check = Deadline(self.waiter.clock, _ALIVE_INTERVAL)

        def look() -> T:
            nonlocal next_check
            try:
                return call()
            except Transient as error:
                if not next_check.left:
                    next_check = Deadline(self.waiter.clock, _ALIVE_INTERVAL)
                    self.check_alive()
                raise NotYet(error.dependency, error.message, retry_after=self.poll_interval()) from None

        return look

    def reach(self, call: Callable[[], T], patience: float) -> T:
        """Repeat an idempotent call for up to `patience` after it first fails, while the machine exists."""

        def attempt() -> T:
            try:
                return call()
            except Transient:
                self.check_alive()
                raise

        try:
            return attempt()
        except Transient as error:
            # The first attempt may have lasted hours, so the outage is timed from its end.
            failed = [error]

        def again() -> T:
            if failed:
                raise failed.pop()
            return attempt()

        return self.waiter.until(again, Deadline(self.waiter.clock, patience))
