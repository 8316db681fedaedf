"""Looks at a host's GPUs before, between and after a job's scripts."""

from collections.abc import Sequence

from steadyci.core.errors import Dependency, Failed, Unavailable
from steadyci.core.report import Report
from steadyci.gpu import health
from steadyci.gpu.nvidia_smi import GpuReading
from steadyci.remote import failures
from steadyci.remote.host import Host

_LAST_LOOK_PATIENCE = 120  # The script has ended already, so its GPUs are not worth a long SSH outage.


class GpuWatch:
    """`container` is the command that runs a program in the scripts' container, once there is one.

    `driver_broke` says that a script which failed had a working driver, and left none.
    """

    def __init__(self, host: Host, patience: float, report: Report) -> None:
        self.container: Sequence[str] = ()
        self.driver_broke = False
        self._host = host
        self._patience = patience
        self._report = report

    @property
    def _is_off(self) -> bool:
        return self._host.gpu_count == 0 or not self._host.checks_gpus

    def host_has_gpus(self) -> bool:
        host = self._host
        return host.gpu_count != 0 and (host.checks_gpus or host.should_have_gpus() is not False)

    def before_script(self, after_setup: bool) -> None:
        """Look at the GPUs of a machine that has run scripts, on which tests might skip and so pass."""
        host = self._host
        if self._is_off or (host.awaited_gpus and not after_setup):
            return
        reading = host.reach(host.read_gpus, self._patience)
        installing = reading.no_devices and host.awaited_gpus
        if not installing and (error := self._breakage(reading, self._patience)):
            raise error
        fault = health.check(reading, host.awaited_gpus or health.ExpectedGpus()).fault
        if reading.error and after_setup and host.gpu_count:
            raise Failed(
                f"The GPUs worked before the setup script, and now {fault}. Leave the driver as it is."
            )
        host.gpu_count = len(reading.gpus) or None
        if not fault:
            host.awaited_gpus = None
            return
        rented = True if reading.gpus or host.awaited_gpus else host.should_have_gpus()
        if rented or (rented is None and reading.installed):
            # An earlier script may have changed the driver, and this one may be there to finish that.
            self._report.warning(f"The GPUs of {host.name} may not work: {fault}.")
        else:
            host.gpu_count = 0

    def after_script(self, failure: str) -> Unavailable | None:
        """Return the outage that stands in place of a script's result. `failure` is empty for a pass."""
        host, patience = self._host, min(self._patience, _LAST_LOOK_PATIENCE)
        if self._is_off:
            return None
        # Only this look can show that a script which passed on a machine without a driver had a GPU.
        decisive = bool(host.awaited_gpus or not host.gpu_count) and not failure
        try:
            reading = host.reach(
                lambda: host.read_gpus(start_cuda=bool(host.awaited_gpus)),
                self._patience if decisive else patience,
            )
            # A driver that is half installed can find no device, on hardware that is sound.
            installing = reading.no_devices and not host.gpu_count
            if not installing and (error := self._breakage(reading, patience, failure)):
                return error
        except Unavailable as error:
            if decisive:
                return error
            self._report.warning(f"The GPUs could not be checked after the script. {error}")
            return None
        # A program can leave a GPU in need of a reset, so that does not show that the script had none.
        usable = reading._replace(gpus=tuple(gpu._replace(pending=()) for gpu in reading.gpus))
        if host.awaited_gpus and (fault := health.check(usable, host.awaited_gpus).fault):
            message = f"{host.name} still has no usable GPU after the script: {fault}. {failure}"
            return Unavailable(Dependency.MACHINE, message.strip(), probe=failures.DURING_SCRIPT)
        fault = health.check(reading, health.ExpectedGpus()).fault
        if fault and not host.gpu_count:
            message = f"{host.name} still has no usable GPU after the script: {fault}."
            if not failure:  # Its tests may all have skipped.
                message += " If a later step installs the driver, set gpu-check: false on this one."
                return Unavailable(Dependency.MACHINE, message, probe=failures.DURING_SCRIPT)
            self._report.warning(message)
        elif fault and failure:
            self.driver_broke = reading.no_driver
            self._report.warning(
                f"After the script, {fault}. A program can cause that, so the failure stands."
            )
        return None

    def _breakage(self, reading: GpuReading, patience: float, failure: str = "") -> Unavailable | None:
        """Return the outage if the hardware broke, or if the container lost GPUs that the host still has."""
        host = self._host
        if evidence := health.damage(reading, host.gpu_count or 0):
            return failures.broken_gpu(host.name, evidence, failure)
        if not self.container or reading.error:
            return None
        inside = host.reach(lambda: host.read_gpus(start_cuda=False, through=self.container), patience)
        if not (inside.cut_off or inside.no_devices):
            return None
        message = f"The container on {host.name} lost its GPUs: {inside.error}. {failure}"
        return Unavailable(Dependency.MACHINE, message.strip(), probe=failures.DURING_SCRIPT)
