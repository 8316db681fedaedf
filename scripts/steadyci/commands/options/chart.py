"""The inputs that name a chart, its values files and the hardware to test it on."""

import re

from steadyci.core import parse
from steadyci.core.command import Context, Input
from steadyci.kwok.chart import ChartSettings


@parse.OfList
def _patterns(text: str) -> list[str]:
    """Hardware names hold no spaces, brackets or quotes, so any way of writing a list is understood."""
    names = list(dict.fromkeys(re.findall(r"""[^\s,;\[\]"']+""", re.sub(r"\s*/\s*", "/", text.lower()))))
    if text.strip() and not names:
        raise ValueError("expected names such as eks/h100, gke/*")
    return [name for name in names if name != "-"]


HARDWARE = Input(
    "hardware",
    _patterns,
    "In place of recipes: a list such as `eks/h100, gke/*, eks/g5.xlarge`, from your own profiles, then "
    "`builtin`, and then the clouds' machine types.",
)
CLUSTER = Input(
    "cluster",
    parse.unique(parse.text),
    "In place of `hardware`: files, folders or globs that each describe a cluster's pools: an eksctl "
    "ClusterConfig, Karpenter's NodePools, `kubectl get nodes -o yaml`, or steadyci's own cluster file.",
    words="several",
)
CHART = Input(
    "chart", parse.text, "A Helm chart to install: a folder, an archive, or an `oci://` or web address."
)
VALUES = Input(
    "values",
    parse.unique(parse.text),
    "Values files or globs, each one a case. Empty means the chart's `ci/*-values.yaml`, or its defaults.",
    words="several",
)
BASE_VALUES = Input(
    "base-values",
    parse.unique(parse.text),
    "Values files or globs that lie under every case, the later over the earlier.",
    words="several",
)
BEFORE = Input(
    "before",
    parse.unique(parse.text),
    "Manifests or charts that are installed first, in this order, and not checked.",
)
KINDS = Input(
    "kinds",
    parse.path,
    "A file that describes the pods of your own operators' kinds. Empty means "
    "`.github/steadyci-kinds.yml`, if it exists.",
)
INPUTS = (HARDWARE, CLUSTER, CHART, VALUES)


def settings(ctx: Context) -> ChartSettings:
    return ChartSettings(ctx[CHART], ctx[VALUES])
