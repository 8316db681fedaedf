"""A deploy that could be tested, and the steps that would test it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from steadyci.doctor.deploys import hardware
from steadyci.doctor.deploys.wishes import Wishes


class StepPlan(NamedTuple):
    """The inputs of one kwok-test step, besides those that name the deploy.

    `obstacles` say why it may be red though nothing is broken. Each is a whole sentence, as `remarks` are.
    """

    inputs: Mapping[str, object]
    obstacles: Sequence[str]
    remarks: Sequence[str]

    @property
    def asks_for_gpus(self) -> bool:
        return "require-gpu-pod" not in self.inputs


class FoundDeploy(NamedTuple):
    """`inputs` name it, and are in each of its steps."""

    file: str
    what: str
    inputs: Mapping[str, object]
    steps: Sequence[StepPlan]
    remarks: Sequence[str] = ()
    downloads: bool = False

    @property
    def asks_for_gpus(self) -> bool:
        return any(step.asks_for_gpus for step in self.steps)

    @property
    def has_obstacles(self) -> bool:
        return any(step.obstacles for step in self.steps)


def plan(wishes: Wishes, *, is_chart: bool) -> StepPlan:
    choice = hardware.choose(wishes)
    inputs: dict[str, object] = {}
    namespaces = list(wishes.namespaces)
    if is_chart and choice.needs_system_namespace:
        inputs["namespace"] = "kube-system"
    elif is_chart and namespaces:
        inputs["namespace"] = namespaces.pop(0)
    inputs["hardware"] = ", ".join(choice.names)

    remarks = list(choice.remarks)
    if assumed := [*wishes.lacking, *(f"Namespace/{name}" for name in namespaces)]:
        inputs["assume"] = ", ".join(assumed)
        remarks.append("`assume` lists what it uses and does not make. Check that your cluster has that.")
    if not wishes.asks_for_gpus:
        inputs["require-gpu-pod"] = False

    obstacles = list(choice.obstacles)
    if not wishes.has_pods:
        obstacles.append("It may make no pod without `values` of yours.")
    if wishes.claims_devices:
        obstacles.append("It claims devices, which may need `assume: dra`.")
    return StepPlan(inputs, obstacles, remarks)
