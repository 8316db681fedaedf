"""A chart's files as Helm loads them: without what `.helmignore` names, and with its dependencies."""

import json
import os
import posixpath
import tarfile
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from steadyci.core import files
from steadyci.core.errors import Failed
from steadyci.kwok.charts import values
from steadyci.kwok.deploy.helm.loading import Chart
from steadyci.kwok.kube import kubeyaml
from steadyci.kwok.kube.objects import Object, as_mapping, mappings_in

SCHEMA = "values.schema.json"
VALUES = "values.yaml"
_MOST_BYTES = 100 * files.MEGABYTE  # Helm takes no more either.


class ChartSource(NamedTuple):
    """`files` holds each by its path in the chart."""

    files: Mapping[str, bytes]

    def text(self, name: str) -> str:
        return self.files.get(name, b"").decode("utf-8-sig", errors="replace")

    def mapping(self, name: str) -> Object:
        return first_mapping(self.files.get(name, b""), name)

    @property
    def templates(self) -> dict[str, str]:
        return {name: self.text(name) for name in sorted(self.files) if name.startswith("templates/")}

    @property
    def borrowed_templates(self) -> dict[str, str]:
        names = [name for name in sorted(self.files) if name.startswith("charts/") and "/templates/" in name]
        return {name: self.text(name) for name in names}

    def other_texts(self) -> Iterator[str]:
        """Yield the files that a template may read and run."""
        for name, data in self.files.items():
            is_loose = name != VALUES and not name.startswith(("templates/", "charts/", "crds/"))
            if is_loose and b".Values" in data and not name.lower().startswith("readme"):
                yield self.text(name)

    @property
    def defaults(self) -> Object:
        found: Object = values.plain(self.mapping(VALUES))
        return found

    @property
    def schema(self) -> Any:
        """Helm judges the file, so one that we cannot read tells us nothing."""
        try:
            return json.loads(self.files.get(SCHEMA, b"{}"))
        except (ValueError, RecursionError):
            return {}

    @property
    def dependencies(self) -> list[Object]:
        lists = (self.mapping(name).get("dependencies") for name in ("Chart.yaml", "requirements.yaml"))
        return [entry for listed in lists for entry in mappings_in(listed)]

    @property
    def others_keys(self) -> set[str]:
        """Return the top keys of the values that Helm itself, a dependency or a parent chart reads."""
        keys = {"global", "tags", "exports", "enabled"}
        keys |= {str(entry.get("alias") or entry.get("name")) for entry in self.dependencies}
        return keys | {name.split("/")[1] for name in self.files if name.startswith("charts/")}

    def write(self, parent: str, replaced: Mapping[str, str]) -> str:
        """Write a copy that has no schema into a new folder, and return that."""
        folder = tempfile.mkdtemp(dir=parent)
        for name, data in {**self.files, **{name: text.encode() for name, text in replaced.items()}}.items():
            if posixpath.basename(name) not in (SCHEMA, ".helmignore"):
                os.makedirs(os.path.dirname(os.path.join(folder, name)), exist_ok=True)
                with open(os.path.join(folder, name), "wb") as file:
                    file.write(data)
        return folder


def first_mapping(data: bytes, path: str) -> Object:
    return as_mapping(next(iter(kubeyaml.parse_all(data, path)), None))


def load(chart: Chart) -> ChartSource:
    source = unpack(chart.archive())
    if os.path.isfile(chart.path):
        return source
    unchanged = files.read_bytes(os.path.join(chart.path, "Chart.yaml"))  # Helm has rewritten this one.
    return ChartSource({**source.files, "Chart.yaml": unchanged})


def unpack(archive: str) -> ChartSource:
    found, size = {}, 0
    try:
        with tarfile.open(archive) as packed:
            for member in packed:
                name = posixpath.normpath(member.name).partition("/")[2]
                size += member.size
                if size > _MOST_BYTES or ".." in name.split("/") or name.startswith("/"):
                    raise tarfile.TarError
                if member.isfile() and name and (file := packed.extractfile(member)):
                    found[name] = file.read()
    except (tarfile.TarError, OSError, EOFError, zlib.error):
        raise Failed(
            "This is no chart archive, or it is damaged. Run `helm package` again.", file=archive
        ) from None
    return ChartSource(found)
