"""Learns which blocks a variant enters.

In a copy of the chart, each block starts with a `required` that is given nothing. `helm lint` logs the
message of each one that it meets, and goes on.
"""

import re
from collections.abc import Iterator, Sequence, Set

from steadyci.kwok.charts.source import ChartSource
from steadyci.kwok.charts.templates.syntax import Block
from steadyci.kwok.charts.trying.bench import RenderSettings
from steadyci.kwok.charts.trying.helm_runs import HelmRuns
from steadyci.kwok.charts.variant import Variant

_MARK = "steadyci-block-"
_ASKS_FOR_API = re.compile(r'[$\w.]*\.Capabilities\.APIVersions\.Has\s+"([^"]+)"')


class BlockFinder:
    """`apis` are those that the cluster serves."""

    def __init__(
        self,
        source: ChartSource,
        blocks: Sequence[Block],
        apis: Set[str],
        settings: RenderSettings,
        runs: HelmRuns,
        scratch: str,
    ) -> None:
        self._source = source
        self._blocks = blocks
        self._apis = apis
        self._settings = settings
        self._runs = runs
        self._scratch = scratch
        self._copies: dict[frozenset[str], str] = {}

    def entered(self, variants: Sequence[Variant]) -> Iterator[set[Block]]:
        commands = [
            ["lint", self._copy(variant.apis), *self._settings.options(variant)] for variant in variants
        ]
        for helm in self._runs.run_all(commands):
            numbers = {int(number) for number in re.findall(rf"{_MARK}(\d{{1,9}})", helm.errors)}
            yield {self._blocks[number] for number in numbers if number < len(self._blocks)}

    def _copy(self, added_apis: frozenset[str]) -> str:
        if added_apis not in self._copies:
            marked = {file: self._marked(file, text) for file, text in self._source.templates.items()}
            answered = {file: _with_answers(text, self._apis | added_apis) for file, text in marked.items()}
            self._copies[added_apis] = self._source.write(self._scratch, answered)
        return self._copies[added_apis]

    def _marked(self, file: str, text: str) -> str:
        """A mark prints nothing, and trims what follows it as the action before it did."""
        pieces, position = [], 0
        for number, block in enumerate(self._blocks):
            if block.file == file:
                end = " -}}" if block.trims else " }}"
                pieces += [text[position : block.offset], f'{{{{ required "{_MARK}{number}" ""{end}']
                position = block.offset
        return "".join([*pieces, text[position:]])


def _with_answers(text: str, apis: Set[str]) -> str:
    """`helm lint` cannot be told which APIs there are."""
    return _ASKS_FOR_API.sub(lambda asked: str(asked[1] in apis).lower(), text)
