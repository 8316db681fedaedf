"""Finds a repository's own Helm charts that can be installed, and the values to install each with."""

import contextlib
import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence

from steadyci.core.errors import Failed
from steadyci.core.text import join_some
from steadyci.doctor import tree
from steadyci.doctor.deploys import deploy, templates, values_files, wishes
from steadyci.doctor.deploys.deploy import FoundDeploy, StepPlan
from steadyci.doctor.deploys.values_files import ValuesFile
from steadyci.kwok import chart_metadata
from steadyci.kwok.chart import merged

_OTHER_KIND = re.compile(r"(?m)^kind: *(?!.*CustomResourceDefinition)\S")
_PLACEHOLDER = re.compile(r"[<>${}%@]|__[A-Z]")
_STARTER = "<CHARTNAME>"  # `helm create --starter` replaces this: helm/helm pkg/chart/v2/util/create.go
# A chart often turns such a word into a resource, by a table that we cannot follow.
_OTHER_MAKER = re.compile(
    r"(?i)(?<![a-z])(gaudi\d?|habana|[hnx]pu|rebellions|ascend|amd(?!64)|rocm|neuron|tpu)(?![a-z])"
)
_MOST_STEPS = 3


def find(root: str) -> Iterator[FoundDeploy]:
    for folder, inner, names in tree.walk(root):
        if "Chart.yaml" not in names:
            continue
        inner[:] = [name for name in inner if name not in ("charts", "templates")]
        with contextlib.suppress(Failed):  # It may be a template from which a build makes the chart.
            chart = OwnChart(folder, root)
            if chart.can_be_installed():
                yield chart.found()


class OwnChart:
    def __init__(self, folder: str, root: str) -> None:
        self._folder = folder
        self._root = root
        self._metadata = chart_metadata.metadata(folder)
        self._dependencies = chart_metadata.dependencies(folder)
        self._defaults = values_files.values_in(os.path.join(folder, "values.yaml"))
        paths = glob.glob(os.path.join(glob.escape(folder), "templates", "**", "*.*"), recursive=True)
        self._templates = [tree.text_of(path) for path in sorted(paths) if not path.endswith(".txt")]

    def can_be_installed(self) -> bool:
        """A chart of CustomResourceDefinitions alone has nothing to schedule."""
        if self._metadata.text("type") == "library" or self._is_starter():
            return False
        return bool(self._dependencies) or any(map(_OTHER_KIND.search, self._templates))

    def found(self) -> FoundDeploy:
        relative = os.path.relpath(self._folder, self._root)
        what = f"The chart {self._metadata.text('name') or relative}"
        file = os.path.join(self._folder, "Chart.yaml")
        chart = FoundDeploy(file, what, {"chart": relative}, [], downloads=self._downloads())

        tested = values_files.of_chart_testing(self._folder)
        files = tested or list(values_files.offered(self._folder, self._root, self._keys()))
        groups, left_out = self._grouped(files)
        if tested and len(groups) == 1 and not left_out:
            return chart._replace(steps=[groups[0][0]])
        steps = []
        for step, paths in groups[:_MOST_STEPS]:
            steps.append(step._replace(inputs={"values": ", ".join(paths), **step.inputs}))
        left_out += [path for _, paths in groups[_MOST_STEPS:] for path in paths]
        if tested and not steps:
            return chart._replace(steps=[self.plan(tested[0].values)])
        remarks = []
        if left_out:
            remarks.append(
                f"These values files may need other inputs, such as `cluster`: {join_some(left_out)}."
            )
        return chart._replace(steps=steps or [self.plan({})], remarks=remarks)

    def guess(self, values: Mapping[str, object]) -> templates.Guess:
        return templates.guess(self._templates, merged(self._defaults, values))

    def plan(self, values: Mapping[str, object]) -> StepPlan:
        wished = wishes.read(*self.guess(values))
        return deploy.plan(
            wished._replace(has_pods=wished.has_pods or bool(self._dependencies)), is_chart=True
        )

    def _grouped(self, files: Sequence[ValuesFile]) -> tuple[list[tuple[StepPlan, list[str]]], list[str]]:
        """Return the files that can share a step, those with GPUs first, and the files that may not run."""
        groups: dict[str, tuple[StepPlan, list[str]]] = {}
        left_out = []
        for file in files:
            step, path = self.plan(file.values), os.path.relpath(file.path, self._root)
            text = templates.guess([], file.values).possible
            is_unread = _OTHER_MAKER.search(f"{os.path.basename(path)}\n{text}") and not step.asks_for_gpus
            if step.obstacles or is_unread:
                left_out.append(path)
            else:
                _, paths = groups.setdefault(str(step.inputs), (step, []))
                paths.append(path)
        return sorted(groups.values(), key=lambda group: not group[0].asks_for_gpus), left_out

    def _is_starter(self) -> bool:
        if _PLACEHOLDER.search(self._metadata.text("name") + str(self._metadata.data.get("version"))):
            return True
        texts = [*self._templates, tree.text_of(os.path.join(self._folder, "values.yaml"))]
        return any(_STARTER in wishes.without_comments(text) for text in texts)

    def _keys(self) -> set[str]:
        """Return the top keys that its values may have."""
        read = re.findall(r"\.Values\.(\w+)", "\n".join(self._templates))
        return {*self._defaults, *read, *(dependency.name for dependency in self._dependencies), "global"}

    def _downloads(self) -> bool:
        for folder in chart_metadata.local_charts(self._folder):
            is_vendored = os.path.isdir(os.path.join(folder, "charts"))
            for dependency in chart_metadata.dependencies(folder):
                if dependency.repository and not (is_vendored or dependency.local_folder(folder)):
                    return True
        return False
