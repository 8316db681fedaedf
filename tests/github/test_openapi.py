"""Holds the stand-in's replies, and our requests, to GitHub's published description of its API."""

import json

import pytest
from openapi_schema_validator import OAS30Validator

from tests.standins.github import ROUTES
from tests.standins.github_world import FIRST_PULL, PICK, Spec
from tests.support import needs
from tests.support.logs import FAILED_TEST, PIP_503, printing
from tests.support.runners import FIRST, SCAN, failing, unavailable


@pytest.fixture(scope="module")
def description():
    def with_null(node):
        """GitHub marks an enum nullable without listing null, as OpenAPI allowed before 3.0.3."""
        return (
            {**node, "enum": [*node["enum"], None]}
            if node.get("nullable") is True and "enum" in node
            else node
        )

    return json.loads(needs.installed("api.github.com.json").read_text("utf-8"), object_hook=with_null)


def resolved(description, node):
    if "$ref" not in node:
        return node
    _, _, kind, name = node["$ref"].split("/")
    return description["components"][kind][name]


def problems(description, schema, value):
    validator = OAS30Validator({**schema, "components": description["components"]})
    return [f"{error.json_path}: {error.message[:200]}" for error in validator.iter_errors(value)]


def use_every_route(repo, github):
    github.identity = "maintainer"
    github.add_issue(labels=["steadyci-incident"], pull=True)
    github.add_run(failing(unavailable("ssh")), Spec("skipped", needs=("test",)), fork="someone")
    repo.stall(1, Spec("test", PICK), Spec("report", FIRST, always=True))
    repo.watch()
    for _ in range(3):
        assert repo.rescue().code == 0
        github.add_comment(3, "Noted.")
        repo.clock.advance(SCAN)
    assert repo.rescue(run_id=github.reruns()[0].run_id).code == 0
    assert repo.watch(restore=FIRST).code == 0
    github.permissions = {**github.permissions, "pull-requests": "write"}
    github.files = {".github/steadyci-rules.yml": "version: 1"}
    github.add_run(printing(PIP_503))
    for sha in ("a" * 40, "b" * 40):
        github.add_run(failing(unavailable("ssh")), event="workflow_dispatch", branch="main", sha=sha)
    for _ in range(2):
        repo.clock.advance(SCAN)
        assert repo.rescue(triage=True, comment=True, rerun_delays="6m", routes="").code == 0
    github.protected, github.merge_bases = ["release"], {"c" * 40: "a" * 40}
    github.add_run(printing(FAILED_TEST), event="push", sha="c" * 40)
    github.add_run(Spec(), event="push", branch="main", sha="a" * 40)
    repo.clock.advance(SCAN)
    github.add_run(printing(FAILED_TEST), event="push", branch="main", sha="d" * 40)
    repo.clock.advance(SCAN)
    assert repo.job("triage", since="1d", open_issue=True).outputs["issue"]
    assert repo.job("triage", since="1d").code == repo.job("triage", pull_request=FIRST_PULL).code == 0


def test_every_exchange_fits_the_description(repo, github, description):
    github.exchanges = []
    use_every_route(repo, github)
    seen = set()
    for method, template, query, sent, status, reply in github.exchanges:
        operation = description["paths"]["/repos/{owner}/{repo}" + template][method.lower()]
        parameters = [resolved(description, each) for each in operation["parameters"]]
        schemas = {each["name"]: each["schema"] for each in parameters if each["in"] == "query"}
        for name, value in query.items():
            typed = json.loads(value) if schemas[name]["type"] in ("integer", "boolean") else value
            assert problems(description, schemas[name], typed) == []
        if sent is not None:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            assert problems(description, schema, sent) == [] and set(sent) <= set(schema["properties"])
        response = resolved(description, operation["responses"][str(status)])
        if status != 302:  # A redirect has no body.
            assert problems(description, response["content"]["application/json"]["schema"], reply) == [], (
                template
            )
        seen.add((method, template))
    assert seen == {(method, template) for _, method, template, _ in ROUTES}


def test_the_check_can_fail(description):
    assert "$: 'id' is a required property" in problems(description, {"$ref": "#/components/schemas/job"}, {})
