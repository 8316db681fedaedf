"""All that can be learnt of a chart without rendering it."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

from steadyci.kwok.charts import values
from steadyci.kwok.charts.making.schema import Schema
from steadyci.kwok.charts.source import ChartSource
from steadyci.kwok.charts.templates import reader
from steadyci.kwok.charts.templates.usage import Role, Usage, Use
from steadyci.kwok.kube.objects import Object


class ReadChart(NamedTuple):
    source: ChartSource
    defaults: Object
    schema: Schema
    usage: Usage


def read(source: ChartSource, defaults: Object, given: Iterable[Object]) -> ReadChart:
    """`given` are the user's values, which may hold templates too. This may raise `UnreadableTemplate`."""
    texts = itertools.chain(values.texts_in([defaults, *given]), source.other_texts())
    usage = reader.read(source.templates, source.borrowed_templates, texts)
    for dependency in source.dependencies:
        for condition in filter(None, str(dependency.get("condition") or "").replace(" ", "").split(",")):
            usage.values.add(Use(tuple(condition.split(".")), Role.TESTED, (), "Chart.yaml"))
    return ReadChart(source, defaults, Schema(source.schema), usage)
