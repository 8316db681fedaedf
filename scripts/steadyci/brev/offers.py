"""One row of Brev's catalog. What a row does not say readably is None, never zero."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

# This is Brev's own arithmetic, in which GB and GiB both count one.
_GIGABYTES = {
    "B": 1024**-3,
    "KB": 1000**-2,
    "KiB": 1024**-2,
    "MB": 1000**-1,
    "MiB": 1024**-1,
    "GB": 1,
    "GiB": 1,
    "TB": 1000,
    "TiB": 1024,
}
_PART = r"([0-9]{1,18}(?:\.[0-9]{1,18})?) ?((?:[KMGT]i?)?B)"


class Offer(NamedTuple):
    instance_type: str
    provider: str
    cloud_cred_id: str
    available: bool
    gpu: str
    gpu_count: int
    vcpus: int | None
    ram_gb: float | None
    disk_min_gb: float | None
    disk_max_gb: float | None
    price_per_hour: float | None
    arch: str
    vram_gb: float | None  # This is the memory of each GPU.
    gpu_maker: str

    def __str__(self) -> str:
        return f"{self.instance_type}@{self.provider}"

    @property
    def has_nvidia_gpu(self) -> bool:
        """A GPU whose maker is not given is taken for NVIDIA's, so that it is checked."""
        return bool(self.gpu or self.gpu_count) and ("nvidia" in self.gpu_maker.lower() or not self.gpu_maker)

    @property
    def price_rank(self) -> float:
        """Return the price to sort by. An unknown price is never the cheapest."""
        return math.inf if self.price_per_hour is None else self.price_per_hour


def gigabytes(size: object) -> float | None:
    """Read `64GiB`, `2TiB768GiB` or `{"value": "64", "unit": "GiB"}`. Brev writes zero for unset."""
    if isinstance(size, dict):
        size = f"{size.get('value')}{size.get('unit')}"
    if not isinstance(size, str) or not re.fullmatch(f"(?:{_PART})+", size):
        return None
    return sum(float(amount) * _GIGABYTES[unit] for amount, unit in re.findall(_PART, size)) or None


def parse_offer(row: Mapping[str, Any]) -> Offer:
    gpu, disk = _first(row.get("supportedGpus"), dict), _first(row.get("supportedStorage"), dict)
    least, most = _size(disk, "minSize"), _size(disk, "maxSize")
    if not (least and most):
        least = most = _size(disk, "size")
    price, vcpus = row.get("basePrice"), _number(row.get("vcpu"))
    in_dollars = isinstance(price, dict) and price.get("currency", "USD") == "USD"
    return Offer(
        instance_type=_text(row.get("type")),
        provider=_text(row.get("provider")),
        cloud_cred_id=_text(row.get("cloudCredId")),
        available=row.get("isAvailable") is True,  # The protocol leaves out false.
        gpu=_text(gpu.get("name")),
        gpu_count=int(_number(gpu.get("count")) or 0),
        vcpus=int(vcpus) if vcpus else None,
        ram_gb=_size(row, "memory"),
        disk_min_gb=least,
        disk_max_gb=most,
        price_per_hour=_number(row["basePrice"].get("amount")) if in_dollars else None,
        arch=_first(row.get("supportedArchitectures"), str),
        vram_gb=_as_sold(_size(gpu, "memory")),
        gpu_maker=_text(gpu.get("manufacturer")),
    )


def _as_sold(size: float | None) -> float | None:
    """An L4 is sold as 24 GB, which a catalog may give as 22GiB360MiB. A whole number is already as sold."""
    return size if size is None or size == int(size) else int(size * 1024**3 / 1000**3 + 0.05)


def _size(row: Mapping[str, Any], key: str) -> float | None:
    return gigabytes(row.get(key)) or gigabytes(row.get(key + "Bytes"))


def _first(items: object, kind: type) -> Any:
    return items[0] if isinstance(items, list) and items and isinstance(items[0], kind) else kind()


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _number(value: object) -> float | None:
    """The protocol writes decimals and 64-bit integers as text."""
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if 0 <= number < math.inf else None
