"""Reads the report of `nvidia-smi -q -x`. Pure: its exit code and its output are passed in.

The XML report is used because `--query-gpu` fails as a whole on a field that the driver does not know:
https://github.com/huggingface/candle/issues/733
"""

import re
from typing import NamedTuple
from xml.etree import ElementTree

from steadyci.core.text import format_duration, one_line, plural, shorten
from steadyci.gpu.cuda import CudaStart

ARGUMENTS = ("-q", "-x")
TIMEOUT = 60  # nvidia-smi can hang on a broken GPU.
OUTPUT_LIMIT = 4 * 1024 * 1024  # The report takes about 60 kB for each GPU.

# The shell's codes for a program that timed out, was killed or was not found.
TIMED_OUT, _KILLED, NOT_FOUND = 124, 137, 127
# From "RETURN VALUE" in nvidia-smi's manual:
# https://manpages.ubuntu.com/manpages/focal/en/man1/nvidia-smi.1.html
_OFF_THE_BUS, _DRIVER_NOT_LOADED, _NO_LIBRARY = 15, 9, 12
# A corrupt infoROM does not stop a GPU from working: https://github.com/NVIDIA/gpu-operator/issues/285
_CORRUPT_INFOROM = 14

_LOST = re.compile(r"unable to determine the device handle|GPU is lost|fallen off the bus", re.IGNORECASE)
_NO_DEVICES = "No devices were found"
_MISMATCH = "Driver/library version mismatch"
# A container says this when the host has taken its devices away:
# https://github.com/NVIDIA/nvidia-container-toolkit/issues/48
_CUT_OFF = "Failed to initialize NVML: Unknown Error"
# What these flags mean:
# https://docs.nvidia.com/deploy/a100-gpu-mem-error-mgmt/error-recovery-and-response-flags.html
_FLAGS = {
    "remapped_rows/remapped_row_pending": "has a row remapping pending",
    "remapped_rows/remapped_row_failure": "failed to remap a row of its memory",
    "retired_pages/pending_retirement": "has memory pages waiting to be retired",
    "retired_pages/pending_blacklist": "has memory pages waiting to be retired",
    "ecc_errors/channel_repair_pending": "has a memory repair pending",
    "ecc_errors/tpc_repair_pending": "has a processor repair pending",
    "ecc_errors/unrepairable_memory": "has memory that cannot be repaired",
    "gpu_reset_status/reset_required": "needs a reset",
    "gpu_reset_status/drain_and_reset_recommended": "needs a reset",
}
_FABRIC_IS_FINE = re.compile(r"(?:NVML_)?success|N/A|Not Supported|", re.IGNORECASE)
_RECOVERY = re.compile(r"reset|reboot|drain", re.IGNORECASE)
_FREE_MEMORY = "fb_memory_usage/free"
_USED_MEMORY = "fb_memory_usage/used"
_INSTANCES = "mig_devices/mig_device"


class Holder(NamedTuple):
    """A process that holds GPU memory. Inside a container, `pid` is the host's number for it."""

    pid: int
    name: str
    memory_mib: int | None


class MigInstance(NamedTuple):
    """`ids` is `GPU instance/compute instance`, as in the older names of MIG devices."""

    number: int | None
    ids: str
    free_mib: int | None
    used_mib: int | None


class NvidiaGpu(NamedTuple):
    """`damage` is what only hardware causes. `pending` is what the GPU needs before it can be trusted.

    `unready` is what keeps CUDA from starting on a machine that is still being set up. `minor` is the number
    in the name of the GPU's device file.
    """

    address: str
    name: str
    memory_mib: int | None
    damage: tuple[str, ...]
    pending: tuple[str, ...]
    unready: tuple[str, ...]
    uuid: str
    minor: int | None
    free_mib: int | None
    used_mib: int | None
    instances: tuple[MigInstance, ...]
    holders: tuple[Holder, ...]
    exclusive: bool  # Its compute mode allows one process at a time.

    def __str__(self) -> str:
        return f"the {self.name} at {self.address}"

    @property
    def free_and_used_mib(self) -> tuple[int | None, int | None]:
        """With MIG, a program gets the first instance and not the whole GPU."""
        part = self.instances[0] if self.instances else self
        return part.free_mib, part.used_mib


class GpuReading(NamedTuple):
    """`error` says why nvidia-smi failed. A GPU that it names as unreachable sets `lost`."""

    gpus: tuple[NvidiaGpu, ...] = ()
    driver: str = ""
    error: str = ""
    lost: bool = False
    no_devices: bool = False  # The driver answers, and has no GPU.
    warning: str = ""
    installed: bool = True
    no_driver: bool = False  # The driver is not installed, is not loaded or does not match its library.
    cut_off: bool = False
    cuda: CudaStart = CudaStart()


def read(exit_code: int, output: str) -> GpuReading:
    start, end = output.find("<nvidia_smi_log>"), output.rfind("</nvidia_smi_log>")
    report, messages = None, output
    if 0 <= start < end:
        end += len("</nvidia_smi_log>")
        report = _parse(output[start:end])
        messages = output[:start] + output[end:] + "".join(_loose_text(report))
    lines = [line for line in messages.splitlines() if line.strip() and not line.lstrip().startswith("<")]
    lost = [line for line in lines if _LOST.search(line)]
    said = shorten(one_line(" ".join(lost or lines)).rstrip("."), 300)
    if exit_code == _OFF_THE_BUS or lost:
        return GpuReading(error=_error(exit_code, said or "a GPU has fallen off the bus"), lost=True)
    if report is None or exit_code not in (0, _CORRUPT_INFOROM):
        return GpuReading(
            error=_error(exit_code, said),
            no_devices=_NO_DEVICES in messages,
            installed=exit_code != NOT_FOUND,
            no_driver=exit_code in (NOT_FOUND, _DRIVER_NOT_LOADED, _NO_LIBRARY) or _MISMATCH in messages,
            cut_off=_CUT_OFF in messages,
        )
    gpus = tuple(map(_gpu, report.findall("gpu")))
    driver = _text(report, "driver_version") or _text(report, "kmd_version")
    if not gpus:
        return GpuReading(driver=driver, error="nvidia-smi lists no GPU", no_devices=True)
    return GpuReading(gpus, driver, warning=_error(exit_code, said) if exit_code else "")


def _parse(text: str) -> ElementTree.Element | None:
    """Return None for what is not XML."""
    try:
        return ElementTree.fromstring(re.sub(r"(?<=<process_name>).*(?=</process_name>)", _program, text))
    except (ElementTree.ParseError, ValueError):
        return None


def _program(name: re.Match[str]) -> str:
    """A process's name may not be valid XML, and may go on with arguments that are secret."""
    path = re.split(r"[^\w./\\:+-]", name[0].strip(), maxsplit=1, flags=re.ASCII)[0]
    return re.split(r"[/\\]", path)[-1]


def _loose_text(report: ElementTree.Element | None) -> list[str]:
    """Return the messages that nvidia-smi printed between the GPUs."""
    return [] if report is None else [report.text or "", *(child.tail or "" for child in report)]


def _error(exit_code: int, said: str) -> str:
    if exit_code == NOT_FOUND:
        return "nvidia-smi is not installed, or not on PATH"
    if exit_code in (TIMED_OUT, _KILLED) and not said:
        return f"nvidia-smi did not answer within {format_duration(TIMEOUT)}"
    what = f"exited with {exit_code}" if exit_code else "gave no usable report"
    return f"nvidia-smi {what}" + (f" ({said})" if said else "")


def _gpu(element: ElementTree.Element) -> NvidiaGpu:
    values = [(field.text or "").strip() for field in element.iter()]
    return NvidiaGpu(
        address=shorten(one_line(element.get("id", "")), 40),
        name=_text(element, "product_name") or "unnamed GPU",
        memory_mib=_number(_text(element, "fb_memory_usage/total")),
        damage=_damage(element, values),
        pending=_pending(element, values),
        unready=_unready(element),
        uuid=_text(element, "uuid"),
        minor=_number(element.findtext("minor_number")),
        free_mib=_number(element.findtext(_FREE_MEMORY)),
        used_mib=_number(element.findtext(_USED_MEMORY)),
        instances=tuple(map(_instance, element.findall(_INSTANCES))),
        holders=_holders(element),
        exclusive=_text(element, "compute_mode") == "Exclusive_Process",
    )


def _damage(gpu: ElementTree.Element, values: list[str]) -> tuple[str, ...]:
    damage = []
    if any(map(_LOST.search, values)):
        damage.append("has fallen off the bus")
    # Volatile counts start when the driver loads. The aggregate ones cover errors that were fixed long ago.
    counters = [field for field in gpu.findall("ecc_errors/volatile/*") if "uncorrectable" in field.tag]
    counters += gpu.findall("ecc_errors/volatile/double_bit/total")  # GPUs before Turing.
    if errors := sum(_number(counter.text) or 0 for counter in counters):
        damage.append(f"has {plural(errors, 'uncorrectable memory error')}")
    return tuple(damage)


def _pending(gpu: ElementTree.Element, values: list[str]) -> tuple[str, ...]:
    pending = [words for path, words in _FLAGS.items() if _text(gpu, path) == "Yes"]
    if _RECOVERY.search(_text(gpu, "gpu_recovery_action")) or "GPU requires reset" in values:
        pending.append("needs a reset")
    if _text(gpu, "compute_mode") == "Prohibited":
        pending.append("has the compute mode Prohibited")
    return tuple(dict.fromkeys(pending))


def _unready(gpu: ElementTree.Element) -> tuple[str, ...]:
    unready = []
    fabric_state = _text(gpu, "fabric/state")
    fabric_status = _text(gpu, "fabric/status")
    # CUDA fails with error 802 until then: https://github.com/pytorch/ci-infra/issues/552
    if fabric_state == "In Progress":
        unready.append("is still waiting for the fabric manager")
    if fabric_state == "Completed" and not _FABRIC_IS_FINE.fullmatch(fabric_status):
        unready.append(f"could not join its NVLink fabric ({fabric_status})")
    if _text(gpu, "mig_mode/current_mig") == "Enabled" and not gpu.findall(_INSTANCES):
        unready.append("has MIG on and no instance")
    return tuple(unready)


def _holders(gpu: ElementTree.Element) -> tuple[Holder, ...]:
    holders = []
    for process in gpu.findall("processes/process_info"):
        if pid := _number(process.findtext("pid")):
            memory_mib = _number(process.findtext("used_memory"))
            holders.append(Holder(pid, _text(process, "process_name"), memory_mib))
    return tuple(holders)


def _instance(element: ElementTree.Element) -> MigInstance:
    return MigInstance(
        number=_number(element.findtext("index")),
        ids=f"{_text(element, 'gpu_instance_id')}/{_text(element, 'compute_instance_id')}",
        free_mib=_number(element.findtext(_FREE_MEMORY)),
        used_mib=_number(element.findtext(_USED_MEMORY)),
    )


def _text(element: ElementTree.Element, path: str) -> str:
    return shorten(one_line(element.findtext(path) or ""), 100)


def _number(text: str | None) -> int | None:
    """Return None for `N/A`, which a GPU says of what it does not count."""
    found = re.match(r"\s*([0-9]{1,20})\b", text or "")
    return int(found[1]) if found else None
