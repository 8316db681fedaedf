"""What is learnt of a chart without Helm: its blocks, the values that reach them, and idle values."""

import json
import random
import tarfile
from pathlib import Path

import pytest
import yaml

from steadyci.core.errors import Failed
from steadyci.kwok.charts import changed_blocks, examples, idle_values, reading, seeds, source
from steadyci.kwok.charts.making import packs
from steadyci.kwok.charts.making.solver import Solver
from steadyci.kwok.charts.making.targets import Planner
from steadyci.kwok.charts.source import ChartSource
from steadyci.kwok.charts.templates import syntax
from steadyci.kwok.charts.templates.expressions import UnreadableTemplate
from steadyci.kwok.charts.trying import shrinking
from steadyci.kwok.charts.trying.learnt_shapes import LearntShapes, Reshaping
from steadyci.kwok.charts.values import spelt
from steadyci.kwok.charts.variant import Change, Seed, Variant
from steadyci.kwok.paths import OldTree
from tests.support.charts import METADATA
from tests.support.cluster import write


def read(template, values, given=(), **files):
    text = values if isinstance(values, str) else yaml.safe_dump(values)
    files = {"Chart.yaml": METADATA, "values.yaml": text, "templates/a.yaml": template, **files}
    loaded = ChartSource({name: text.encode() for name, text in files.items()})
    return reading.read(loaded, loaded.defaults, given)


def planned(chart, seed=None):
    solver = Solver(chart.usage, chart.schema, chart.defaults, {"policy/v1"}, {"example.com/v1"})
    planner, seed = Planner(chart.usage, chart.schema, solver, {"global"}), seed or Seed(chart.defaults)
    return planner, planner.targets(seed, planner.aims(seed))


def ways_to_the_last_block(template, values, **files):
    chart = read(template, values, **files)
    last = chart.usage.branches[-1].block
    targets = [target for target in planned(chart)[1] if last in target.blocks]
    return [{spelt(change.path): change.value for change in target.changes} for target in targets]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("{{ if .a }}\n{{ else if .b }}\n{{ else }}\n{{ end }}", [1, 2, 3]),
        ("{{- with .a -}}\n{{ else with .b }}{{ end }}\n{{ range $k, $v := .c }}{{ end }}", [1, 2, 3]),
        ('{{/* {{ if .a }}\n*/}}{{ "{{ if }}" }}{{ `\n}}` }}{{ if eq .a \'"\' }}{{ end }}', [3]),
        ('{{- /* a */ -}}{{ define "b" }}\n{{ if\n.a }}{{ end }}{{ end }}{{ block "c" . }}{{ end }}', [2]),
        ("{{ .iffy }}{{ ending -3 }}{{ (.a).b | f (g 1.5 $.c) -}}", []),
    ],
)
def test_each_block_is_found_on_its_line(text, lines):
    assert [branch.block.line for branch in syntax.parse(text, "a").branches] == lines


@pytest.mark.parametrize(
    "text", ["{{ if .a }}", "{{ end }}", "{{ .a", "{{ (.a }}", "{{ a-b }}", "{{ if .a }}" * 3000]
)
def test_a_broken_template_is_named(text):
    with pytest.raises(UnreadableTemplate, match=r"^templates/a\.yaml "):
        read(text, {})


def test_no_damaged_template_gives_another_error():
    text = (
        '{{ define "h" }}{{ if hasKey .a "b" }}{{ index .a 0 | default 1 }}{{ end }}{{ end }}'
        '{{ range $k, $v := .Values.c }}{{ include "h" (dict "a" $v) }}{{ $k = gt (len $v) 0 }}{{ end }}'
        '{{ with dig "d" "" .Values }}{{ if and (eq . "e") (kindIs "map" .f) }}'
        '{{ fail "no" }}{{ end }}{{ end }}'
    )
    words, draw, readable = text.split(" "), random.Random(1), 0
    for _ in range(400):
        damaged = list(words)
        damaged[draw.randrange(len(words))] = draw.choice(["", *words])
        try:
            chart = read(" ".join(damaged), {"c": draw.choice([[], [1], {"x": None}, "y"]), "d": {"f": []}})
        except UnreadableTemplate:
            continue
        readable += 1
        planned(chart)
        idle_values.find(chart, [])
    assert readable > 100


@pytest.mark.parametrize(
    ("template", "values", "ways"),
    [
        (
            "{{ if .Values.a }}{{ if not .Values.b }}{{ end }}{{ end }}",
            {"a": False, "b": True},
            [{"a": True, "b": False}],
        ),
        ("{{ if or .Values.a .Values.b }}{{ end }}", {"a": False, "b": False}, [{"a": True}, {"b": True}]),
        (
            '{{ if eq .Values.a "x" }}{{ else if eq (lower .Values.a) "y" }}{{ end }}',
            {"a": "x"},
            [{"a": "y"}],
        ),
        ('{{ if has .Values.a (list "y") }}{{ end }}', {"a": "x"}, [{"a": "y"}]),
        ("{{ if gt (int .Values.a) 1 }}{{ end }}", {"a": 1}, [{"a": 2}]),
        (
            "{{ $g := .Values.a }}{{ with $g }}{{ if .b }}{{ end }}{{ end }}",
            {"a": {"b": False}},
            [{"a.b": True}],
        ),
        ("{{ range .Values.a }}{{ if .b }}{{ end }}{{ end }}", {"a": [{"c": 1}]}, [{"a[0].b": True}]),
        (
            '{{ include "h" (dict "x" .Values.a) }}{{ define "h" }}{{ if .x.b }}{{ end }}{{ end }}',
            {"a": {"b": False}},
            [{"a.b": True}],
        ),
        (
            '{{ define "h" }}{{ if .Values.a }}true{{ end }}{{ end }}{{ if include "h" . }}{{ end }}',
            {"a": False},
            [{"a": True}],
        ),
        (
            '{{ if and .Values.a .Values.b }}{{ fail "no" }}{{ end }}{{ if .Values.a }}{{ end }}',
            {"a": False, "b": True},
            [{"a": True, "b": False}],
        ),
        (
            '{{ define "h" }}{{ if .a }}{{ .a }}{{ else }}1{{ end }}{{ end }}'
            '{{ if gt (int (include "h" .Values)) 1 }}{{ end }}',
            {"a": 1},
            [{"a": 2}],
        ),
        ('{{ if .Capabilities.APIVersions.Has "example.com/v1" }}{{ end }}', {}, [{"": "example.com/v1"}]),
        ('{{ if .Capabilities.APIVersions.Has "policy/v1beta1" }}{{ end }}', {}, []),
    ],
)
def test_the_values_that_enter_a_block(template, values, ways):
    assert ways_to_the_last_block(template, values) == ways


def test_a_required_value_comes_with_its_switch():
    (way,) = ways_to_the_last_block(
        '{{ if .Values.a }}{{ required "b" .Values.b }}{{ end }}', {"a": False, "b": ""}
    )
    assert way.keys() == {"a", "b"}


def test_a_key_that_the_schema_forbids_is_not_tried_and_each_word_of_an_enum_is():
    schema = {
        "additionalProperties": False,
        "properties": {"mode": {"$ref": "#/m"}},
        "m": {"enum": ["a", "b"]},
    }
    chart = read(
        "{{ .Values.mode }}{{ if .Values.c }}{{ end }}",
        {"mode": "a"},
        **{"values.schema.json": json.dumps(schema)},
    )
    changes = {change for target in planned(chart)[1] for change in target.changes}
    assert changes == {Change(("mode",), '"b"')}


@pytest.mark.parametrize(
    ("template", "key", "default", "shape", "is_sure"),
    [
        ("{{ toYaml .Values.extraEnv }}", "extraEnv", [], list, True),
        ("{{ range $k, $v := .Values.extraEnv }}{{ $v }}{{ end }}", "extraEnv", {}, dict, True),
        ("tolerations: {{ toYaml .Values.mine }}", "mine", [], list, True),
        ("{{ .Values.claim }}", "claim", "", str, True),
        ("{{ toYaml .Values.mine }}", "mine", {}, dict, False),
        ("{{ range .Values.extraEnv }}{{ .key }}{{ end }}", "extraEnv", [], list, False),
        ("{{ toYaml .Values.tolerations }}", "tolerations", {}, dict, False),
    ],
)
def test_a_shape_is_sure_only_if_the_key_and_the_templates_agree_on_it(
    template, key, default, shape, is_sure
):
    targets = planned(read(template, {key: default}))[1]
    (change,) = {change for target in targets for change in target.changes if change.path == (key,)}
    assert type(change.value) is shape
    assert change.is_sure is is_sure


def test_the_input_set_is_never_overridden():
    chart = read("{{ if .Values.a.b }}{{ end }}{{ if .Values.c }}{{ end }}", {"a": {"b": False}, "c": False})
    _, targets = planned(chart, seeds.of_case(chart.defaults, [], ["a.b=false"]))
    assert {change.path for target in targets for change in target.changes} == {("c",)}


def test_packs_hold_every_target_and_keep_neighbours_and_opposites_apart():
    names = [f"v{number}" for number in range(100)]
    blocks = "".join(f"{{{{ if .Values.{name} }}}}{{{{ end }}}}" for name in names)
    chart = read(
        blocks + "{{ if not .Values.v0 }}{{ if .Values.w }}{{ end }}{{ end }}",
        dict.fromkeys([*names, "w"], False),
    )
    planner, targets = planned(chart)
    targets = [target for target in targets if target.changes]
    start = planner.start(Seed(chart.defaults))

    def keys(packed):
        return [{change.path[0] for target in pack for change in target.changes} for pack in packed]

    apart, together = (
        keys(packs.apart(targets, start, planner.solver, 24)),
        keys(packs.together(targets, start, planner.solver)),
    )
    assert set().union(*apart) == set().union(*together) == {*names, "w"}
    assert (len(apart), len(together)) == (24, 2)
    assert not any({"v1", "v2"} <= pack for pack in apart)
    assert not any({"v0", "w"} <= pack for pack in (*apart, *together))


def test_flags_hold_no_value_of_the_users_and_escape_keys():
    given = {"pods": [{"password": "hunter22"}]}
    seed = Seed({**given, "own": [{"a": 1}]}, given)
    changes = [Change(("pods", 0, "b"), "true"), Change(("own", 0, "b"), "2"), Change(("x.y/z",), '"a,b"')]
    assert Variant.of(seed, changes).flags == [
        *("--set-json", 'x\\.y/z="a,b"'),
        *("--set-json", 'own=[{"a":1,"b":2}]'),
        *("--set", "pods[0].b=true"),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_shrinking_leaves_exactly_what_is_needed(seed):
    draw = random.Random(seed)
    needed = set(draw.sample(range(60), draw.randint(1, 4)))
    assert (
        set(shrinking.fewest(range(60), lambda trials: [needed <= set(trial) for trial in trials])) == needed
    )


def test_a_namesakes_shape_is_tried_first_and_taken_back_if_it_fails():
    first, second = (Change((name, "labels"), '{"a1": "b"}', other_shapes=('["a2"]',)) for name in "xy")
    shapes = LearntShapes()
    shapes.learn(Reshaping(first, Change(first.path, '["a1"]')))
    suggested = shapes.best(second)
    assert suggested.value == ["a2"]
    assert not shapes.take_back([shapes.best(first)])
    assert shapes.take_back([suggested])
    assert shapes.best(suggested) == shapes.best(second) == second


def idle(template, values, *settings, **files):
    chart = read(template, values, **files)
    found = idle_values.find(chart, [seeds.of_case(chart.defaults, [], settings)])
    return [f"{spelt(value.path)} {value.trouble}" for value in found]


@pytest.mark.parametrize(
    "template",
    [
        "{{ toYaml .Values.a }}",
        "{{ toYaml .Values | sha256sum }}",
        "{{ toJson $ }}",
        "{{ with .Values.a }}{{ .b.c }}{{ end }}",
        "{{ range $k, $v := .Values.a }}{{ $v.c }}{{ end }}",
        "{{ range $k, $v := .Values.a.b }}{{ $k }}{{ end }}",
        '{{ index .Values "a" .Release.Name "c" }}',
        '{{ dig "a" "b" "c" "" .Values.AsMap }}',
        '{{ (pick .Values.a "b").b.c }}',
        "{{ $d := dict }}{{ $_ := merge $d .Values.a }}{{ $d.b.c }}",
        '{{ $d := dict }}{{ $_ := set $d "x" .Values.a }}{{ $d.x.b.c }}',
        "{{ $x := dict }}{{ range until 2 }}{{ $x.b.c }}{{ $x = $.Values.a }}{{ end }}",
        '{{ include "h" (list . 1) }}{{ define "h" }}{{ (first .).Values.a.b.c }}{{ end }}',
        '{{ include (printf "%s" "h") . }}{{ define "h" }}{{ .Values.a.b.c }}{{ end }}',
        '{{ include "h" .Values.a }}{{ define "h" }}{{ include "h" .b }}{{ end }}',
        '{{ include "of.an.unopened.archive" . }}',
        '{{ tpl "{{ .Values.a.b.c }}" . }}',
        "{{ (.Values.x | default .Values.a).b.c }}",
    ],
)
def test_a_value_that_may_be_read_is_not_called_unread(template):
    assert idle(template, {"a": {"b": {"c": 1}}}) == []


def test_nor_is_one_that_helm_a_dependency_an_anchor_or_another_value_reads():
    values = "global: {a: 1}\ndb: {a: 1}\nuse: {db: true}\nshared: &s {a: 1}\n"
    values += "text: '{{ .Values.b }}'\nb: 1\nc: 1\nd: 1"
    files = {
        "Chart.yaml": METADATA + "dependencies: [{name: postgres, alias: db, condition: use.db}]",
        "files/config": "{{ .Values.c }}",
        "charts/postgres/templates/_h.tpl": '{{ define "lent" }}{{ .Values.d }}{{ end }}',
    }
    assert idle('{{ tpl .Values.text . }}{{ include "lent" . }}', values, **files) == []


@pytest.mark.parametrize(
    ("template", "values", "settings", "found"),
    [
        ("{{ .Values.a.b }}", {"a": {"b": 1, "c": {"d": 1}}}, [], ["a.c is never read"]),
        ("{{ .Values.a }}", {"a": 1}, ["b.c=1", "d=null"], ["b is never read"]),
        ("{{ range .Values.a }}{{ .b }}{{ end }}", {"a": [{"b": 1, "c": 1}]}, [], ["a[0].c is never read"]),
        ('{{ define "h" }}{{ .Values.a }}{{ end }}', {"a": 1}, [], ["a is never read"]),
        ("{{ if .Values.a }}{{ toYaml .Values.b }}{{ end }}", {"a": [], "b": []}, [], ["a is never read"]),
        ("{{ if .Values.keyId }}{{ .Values.keyID }}{{ end }}", {"keyID": ""}, [], ["keyId is misspelt"]),
        ("{{ .Values.replicas | default 1 }}", {"replicas": 2}, [], ["replicas cannot be 0"]),
        ("{{ default true .Values.a }}", {"a": True}, [], ["a cannot be false"]),
        ("{{ .Values.gpus | default 1 }}", {"gpus": 1}, ["gpus=0"], ["gpus cannot be 0"]),
        ("{{ .Values.gpus | default 1 }}", {"gpus": 1}, ["gpus=2"], []),
        ("{{ .Values.port | default 80 }}", {"port": 0}, ["port=0"], []),
        ("{{ .Values.replicas | quote | default 1 }}", {"replicas": 1}, [], []),
        ('{{ if hasKey .Values "replicas" }}{{ .Values.replicas | default 1 }}{{ end }}', {}, [], []),
    ],
)
def test_values_that_do_nothing(template, values, settings, found):
    assert idle(template, values, *settings) == found


@pytest.mark.parametrize(("is_open", "found"), [(False, ["podLabels can only be empty"]), (True, [])])
def test_a_schema_that_allows_no_label(is_open, found):
    schema = json.dumps({"properties": {"podLabels": {"additionalProperties": is_open}}})
    assert (
        idle("{{ toYaml .Values.podLabels }}", {"podLabels": {}}, **{"values.schema.json": schema}) == found
    )


@pytest.mark.parametrize("name", ["web/../../../outside", "web/templates/../../../../outside"])
def test_an_archive_cannot_name_a_file_outside_its_chart(name):
    with tarfile.open("web.tgz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo(name))
    with pytest.raises(Failed, match="no chart archive"):
        source.unpack("web.tgz")


def test_examples_are_the_files_nearby_that_fit_the_chart():
    chart = read("{{ .Values.a }}{{ toYaml .Values.b }}{{ toYaml .Values | sha256sum }}", {"a": 1})
    fitting = ["charts/web/ci/small.yaml", "charts/web/values-big.yaml", "tutorials/assets/values-1.yaml"]
    elsewhere = [
        "charts/web/values.yaml",
        "charts/web/notes.yaml",
        "charts/db/values.yaml",
        "a/b/c/d/values.yaml",
    ]
    for path in (*fitting, *elsewhere, "charts/web/ci/own-values.yaml"):
        write(path, {"a": 2, "b": {"any": 1}, "global": {"x": 1, "y": 1}})
    for name in ("web", "db"):
        write(f"charts/{name}/Chart.yaml", {})
    write("examples/values-other.yaml", {"a": 2, "c": 1})
    Path("examples/values-broken.yaml").write_text("a: {{ b }}: c")
    case = seeds.of_case(chart.defaults, ["charts/web/ci/own-values.yaml"], [])
    assert sorted(seed.files[0] for seed in examples.find("charts/web", chart, [case])) == fitting


def test_of_many_examples_the_one_that_differs_is_taken():
    chart = read('{{ if eq .Values.mode "rare" }}{{ .Values.size }}{{ end }}', {"mode": "", "size": 1})
    for number in range(30):
        write(f"chart/ci/{number:02}.yaml", {"mode": "rare" if number == 25 else "usual", "size": number + 1})
    found = [seed.files[0] for seed in examples.find("chart", chart, [])]
    assert len(found) < 30
    assert "chart/ci/25.yaml" in found


OLD = "a\n{{ if .x }}\nb\n{{ if .y }}\nc\n{{ end }}\n{{ else }}\nd\ne\n{{ end }}\nf\n"


@pytest.mark.parametrize(
    ("old", "new", "entered", "lines"),
    [
        ("a\n", "new\na\n", [], []),
        ("f\n", "g\n", [], []),
        ("c\n", "g\n", [], [2]),
        ("c\n", "g\n", [2], [4]),
        ("c\n", "g\n", [2, 4], []),
        ("e\n", "", [], [7]),
        ("\n", "\r\n", [], []),
    ],
)
def test_only_a_changed_block_that_was_not_entered_is_untested(tmp_path, old, new, entered, lines):
    (tmp_path / "base/chart/templates").mkdir(parents=True)
    (tmp_path / "base/chart/templates/a.yaml").write_text(OLD)
    (tmp_path / "base/chart/Chart.yaml").write_text(METADATA)
    chart = read(OLD.replace(old, new), {})
    branches = chart.usage.branches
    blocks = {branch.block for branch in branches if branch.block.line in entered}
    base = OldTree("base", str(tmp_path / "now"), str(tmp_path / "base"))
    found = changed_blocks.untested(str(tmp_path / "now/chart"), chart.source, branches, blocks, base)
    assert [block.line for block in found] == lines
    assert not list(
        changed_blocks.untested(str(tmp_path / "now/fetched"), chart.source, branches, blocks, base)
    )
