"""Tells a runner with another vendor's GPU, which no re-run fixes, from one with a broken NVIDIA driver."""

import contextlib
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA = "0x10de"
_PCI_VENDORS = {"0x1002": "AMD", "0x1da3": "Intel"}  # Intel's own number is also on every laptop's graphics.
_GPU_CLASSES = ("0x03", "0x12")  # Display controllers, and processing accelerators.
_TOOLS = {
    **dict.fromkeys(("amd-smi", "rocm-smi", "rocminfo"), "AMD"),
    **dict.fromkeys(("xpu-smi", "hl-smi"), "Intel"),
    "neuron-ls": "AWS",
    "npu-smi": "Huawei",
    "tpu-info": "Google",
}


def only_other(env: Mapping[str, str], has_nvidia_smi: bool) -> str:
    """Return the vendor of the machine's accelerator, if it has none of NVIDIA's."""
    on_bus = set(_pci_vendors())
    if _NVIDIA in on_bus:
        return ""
    for tool, vendor in _TOOLS.items():
        if shutil.which(tool, path=env.get("PATH")):
            return vendor
    if has_nvidia_smi:  # NVIDIA's GPU may have left the bus, beside a processor with graphics of its own.
        return ""
    return next((vendor for number, vendor in _PCI_VENDORS.items() if number in on_bus), "")


def _pci_vendors() -> Iterator[str]:
    for device in _PCI_DEVICES.glob("*"):
        with contextlib.suppress(OSError):
            if (device / "class").read_text().startswith(_GPU_CLASSES):
                yield (device / "vendor").read_text().strip()
