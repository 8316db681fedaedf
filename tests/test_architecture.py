"""Imports follow a graph with no cycle, folders stay small, and only commands see their `Context`."""

import ast
import functools
import graphlib
import re
import sys
from collections import Counter

import pytest

from tests.support import ROOT

PACKAGE = ROOT / "scripts/steadyci"
KWOK_TYPES = "kwok.model kwok.assumed kwok.pools kwok.kube kwok.workloads gate.finding"
# Each part may import itself, `core` and those listed. A part is a folder, or a file that is named here.
FEATURES = {
    "github": "",
    "gpu": "",
    "triage.logs": "",
    "triage.classify": "triage.logs github",
    "triage.history": "triage.classify triage.logs github",
    "triage.report": "triage.history triage.classify github",
    "triage.issues": "triage.history triage.classify triage.logs github",
    "triage": "triage.issues triage.report triage.history triage.classify github",
    "retry": "triage.classify triage.logs",
    "remote": "gpu retry triage.classify triage.logs",
    "brev": "remote gpu github",
    "runners": "github triage.classify",
    "rescue": "github runners brev triage.history triage.classify triage.logs",
    "gate.finding": "",
    "gate": "github gate.finding",
    "kwok.facts": "",
    "kwok.folders": "",
    "kwok.paths": "",
    "kwok.kube": "kwok.facts kwok.paths",
    "kwok.workloads": "kwok.kube kwok.facts kwok.paths gate.finding",
    "kwok.assumed": "",
    "kwok.model": "kwok.assumed kwok.pools kwok.kube kwok.workloads gate.finding",
    "kwok.chart": "kwok.paths",
    "kwok.chart_metadata": "kwok.kube",
    "kwok.kustomizations": "kwok.kube",
    "kwok.syncs": "kwok.kube",
    "kwok.pools": "kwok.assumed kwok.paths kwok.kube kwok.facts kwok.folders kwok.kustomizations",
    "kwok.nodes": "kwok.pools kwok.kube",
    "kwok.packing": "kwok.kube",
    "kwok.simulate": f"{KWOK_TYPES} kwok.facts kwok.packing",
    "kwok.verdict": f"{KWOK_TYPES} kwok.facts kwok.packing",
    "kwok.cluster": "kwok.pools kwok.model kwok.kube kwok.simulate",
    "kwok.deploy": f"{KWOK_TYPES} kwok.cluster kwok.chart kwok.kustomizations kwok.paths "
    "kwok.chart_metadata kwok.facts kwok.folders kwok.syncs triage.classify",
    "kwok.selection": "kwok.kube kwok.pools kwok.chart kwok.kustomizations "
    "kwok.chart_metadata kwok.folders kwok.paths kwok.syncs gate",
    "kwok.charts": f"{KWOK_TYPES} kwok.verdict kwok.cluster kwok.deploy kwok.chart kwok.chart_metadata "
    "kwok.facts kwok.paths",
    "kwok.run": f"{KWOK_TYPES} kwok.charts kwok.chart kwok.simulate kwok.verdict kwok.cluster kwok.deploy "
    "kwok.selection kwok.facts kwok.folders kwok.paths gate",
    "doctor": "kwok.folders "
    "kwok.chart kwok.cluster kwok.pools kwok.workloads kwok.kustomizations kwok.paths kwok.kube "
    "kwok.chart_metadata kwok.syncs kwok.selection kwok.assumed kwok.facts runners triage.classify",
}
MAY_IMPORT = {
    "": set(),
    "launcher": {"cli", "core"},
    "cli": {"commands", "core", "overview"},
    "overview": {"commands"},
    "commands": {"core", *FEATURES},
    **{feature: {"core", *others.split()} for feature, others in FEATURES.items()},
    "core": set(),
}
DEPENDENCIES = {"yaml", "requests", "backoff", "rattler"}
SOURCES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): path.read_text()
    for path in PACKAGE.rglob("*.py")
}


@functools.cache
def imports(source):
    return tuple(_imports(ast.parse(source)))


def _imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{'.' * node.level}{node.module}.{alias.name}" for alias in node.names)


def holder(name, known):
    """The longest of the known dotted names that `name` lies in."""
    return max((each for each in known if f"{name}.".startswith(f"{each}.")), key=len, default="")


def forbidden(module, source):
    part = holder(module, MAY_IMPORT)

    def is_allowed(name):
        top, _, rest = name.partition(".")
        if top != "steadyci":
            return top in sys.stdlib_module_names | DEPENDENCIES
        return rest == "__version__" or holder(rest, MAY_IMPORT) in {part, *MAY_IMPORT[part]} - {""}

    return [name for name in imports(source) if not is_allowed(name)]


def file_graph(sources):
    """Each module's own imports, those inside functions included."""
    ours = {
        module: [n.removeprefix("steadyci.") for n in imports(text) if n.startswith("steadyci.")]
        for module, text in sources.items()
    }
    return {module: {holder(name, sources) for name in names} for module, names in ours.items()}


def circle(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return set(error.args[1])
    return set()


def test_imports_point_one_way_and_only_at_our_dependencies():
    found = {module: forbidden(module, text) for module, text in SOURCES.items()}
    assert len(found) > 50 and {module: wrong for module, wrong in found.items() if wrong} == {}


def test_neither_parts_nor_files_import_each_other_in_a_circle():
    assert (circle(MAY_IMPORT), circle(file_graph(SOURCES))) == (set(), set())


def test_a_circle_through_an_import_inside_a_function_is_found():
    lazy = SOURCES["runners.routes"] + "\ndef f():\n from steadyci.runners import routes_file"
    assert circle(file_graph(SOURCES | {"runners.routes": lazy})) == {"runners.routes", "runners.routes_file"}


@pytest.mark.parametrize(
    ("module", "source", "wrong"),
    [
        ("brev.api", "def f():\n from steadyci import kwok", ["steadyci.kwok"]),
        ("brev.api", "import tests.standins, urllib3, os", ["tests.standins", "urllib3"]),
        ("brev.api", "from ..github import api", ["..github.api"]),
        ("kwok.verdict.judge", "from steadyci.kwok import model, simulate", ["steadyci.kwok.simulate"]),
        ("kwok.simulate.kubelet", "from steadyci.kwok import kube, verdict", ["steadyci.kwok.verdict"]),
        ("kwok.unlisted.module", "from steadyci.kwok import model", ["steadyci.kwok.model"]),
    ],
)
def test_the_rule_catches_each_kind_of_breach(module, source, wrong):
    assert forbidden(module, source) == wrong


def test_the_verdict_reaches_no_client_no_process_and_no_clock():
    graph, reached = file_graph(SOURCES), {module for module in SOURCES if module.startswith("kwok.verdict.")}
    while more := {each for module in reached for each in graph.get(module, ())} - reached:
        reached |= more
    assert "kwok.model" in reached and not reached & {"core.http", "core.processes", "core.clock"}


def test_the_report_of_triage_fetches_nothing():
    graph = file_graph(SOURCES)
    imported = {name for module in SOURCES if module.startswith("triage.report.") for name in graph[module]}
    assert {name for name in imported if name.startswith("github.")} == {"github.model"}
    pure = {"triage.history.origin", "triage.history.records", "triage.history.survey_result"}
    assert {name for name in imported if name.startswith("triage.history.")} == pure


def test_no_folder_but_core_and_commands_has_over_16_modules():
    sizes = Counter(module.rpartition(".")[0] for module in SOURCES)
    assert {folder for folder, size in sizes.items() if size > 16} <= {"core", "commands"}


def test_no_feature_sees_the_context():
    users = {
        module.split(".")[0] for module, text in SOURCES.items() if re.search(r"\b(Context|ctx)\b", text)
    }
    assert users == {"commands", "core"}


def test_one_module_each_tells_the_time_retries_and_speaks_http():
    users = {
        package: [
            module for module, text in SOURCES.items() if package in (i.split(".")[0] for i in imports(text))
        ]
        for package in ("requests", "backoff", "rattler", "datetime")
    }
    assert users == {
        "requests": ["core.http"],
        "backoff": ["core.retry"],
        "rattler": ["kwok.cluster.rattler_fetch"],
        "datetime": ["core.timestamps"],
    }
    assert [module for module, text in SOURCES.items() if re.search(r"\btime\.(sleep|time)\(", text)] == [
        "core.clock"
    ]
