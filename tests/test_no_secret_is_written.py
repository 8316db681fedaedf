"""Secrets of many shapes go in, and none comes out in a file, output, summary, annotation or comment."""

import json
import random
import string
from pathlib import Path
from typing import NamedTuple

import pytest

from steadyci.core.clock import Clock
from tests.standins.github import BOT
from tests.support import needs
from tests.support.cluster import control_plane_programs, workload, write
from tests.support.logs import printing
from tests.support.origins import Project

SEEDS = range(3)
NAMES = (
    *("password", "adminPassword", "DB_PASS", "clientSecret", "licenseKey", "api-key", "apiKey", "HF_TOKEN"),
    *("accessToken", "AWS_SECRET_ACCESS_KEY", "AccountKey", "passphrase"),
)
QUOTED = "curl: (22) The requested URL returned error: 503"  # Every command quotes such a line.
SIGNS = "_-,@#%*+/=!~"
# How programs show a secret in a line that we may quote.
LINES = (
    "{name}={value}",
    "Command '['login', '--{name}', '{value}']' failed",
    "login --{name} {value} --verbose",
    '{{"{name}": "{value}"}}',
    "Endpoint=sb;{name}={value};Suffix=core",
    "cannot reach postgres://app:{plain}@db.example/app",
    "Authorization: Bearer {plain}",
    "GET https://files.example/a?sig={plain}&v=1",
)


class Secret(NamedTuple):
    """Neither half may show, since a program may cut or escape the value at its sign."""

    name: str
    halves: tuple[str, str]
    sign: str

    @property
    def value(self):
        return self.sign.join(self.halves)

    def line(self, shape):
        return shape.format(name=self.name, value=self.value, plain="".join(self.halves))


def secrets(rng):
    def half():
        return "".join(rng.choices(string.ascii_letters, k=6)) + str(rng.randrange(10, 100))

    signs = rng.sample(SIGNS, len(SIGNS))
    return [Secret(name, (half(), half()), sign) for name, sign in zip(NAMES, signs, strict=True)]


def leaks(given, result, *more, log=True):
    """`log` is false for a command that passes the script's own output on, for the runner to mask."""
    shown = [line for line in result.log.splitlines() if log and not line.startswith("::add-mask::")]
    texts = [*shown, *result.files.values(), *(each.message for each in result.annotations()), *more]
    return [(each, text) for each in given for text in texts if any(half in text for half in each.halves)]


def written(folder):
    return [path.read_text() for path in Path(folder).rglob("*") if path.is_file()]


@pytest.fixture
def kwok_test(job):
    needs.program("helm")
    control_plane_programs()
    job.clock = Clock()
    write("chart/Chart.yaml", {"apiVersion": "v2", "name": "app", "version": "1.0.0"})
    return lambda **inputs: job("kwok-test", hardware="eks/h100", settle=0.3, **inputs)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_charts_values(kwok_test, seed):
    given = secrets(random.Random(seed))
    in_file, in_set = given[::2], given[1::2]
    write("values.yaml", {"auth": {each.name: each.value for each in in_file}})
    lines = "\n".join(f"auth.{each.name}=" + each.value.replace(",", "\\,") for each in in_set)
    deploy = {"chart": "./chart", "values": "values.yaml", "set": lines}

    # Under such names nothing says that these are secrets.
    stuck = workload("Deployment", "app")
    spec = stuck["spec"]["template"]["spec"]
    spec["nodeSelector"] = {"no-such": "node"}
    uses = [f"{{{{ index .Values.auth `{each.name}` }}}}" for each in given]
    spec["containers"][0].update(command=uses, args=uses, env=[{"name": "A", "value": " ".join(uses)}])
    Path("chart/templates").mkdir()
    Path("chart/templates/all.yaml").write_text(json.dumps(stuck))
    result = kwok_test(**deploy)
    assert result.code == 1 and "no-such" in result.reason and list(Path("kwok-results").rglob("pods.yaml"))
    assert leaks(given, result, *written("kwok-results")) == []

    Path("chart/templates/all.yaml").write_text('{{ fail (print "refused " (values .Values.auth)) }}')
    result = kwok_test(**deploy)
    assert result.code == 1 and "refused" in result.reason
    assert leaks(given, result, *written("kwok-results")) == []


def test_a_password_with_a_bare_comma_in_set(kwok_test):
    given = Secret("password", ("Correct7horse", "Battery9staple"), ",")
    write("chart/templates/all.yaml", workload("Deployment", "app"))
    result = kwok_test(chart="./chart", set=f"auth.password={given.value}")
    assert result.code == 1 and "comma" in result.reason
    assert leaks([given], result, *written("kwok-results")) == []


def test_a_pods_own_arguments_and_variables(kwok_test):
    given = secrets(random.Random(0))
    stuck = workload("Deployment", "app")
    spec = stuck["spec"]["template"]["spec"]
    spec["nodeSelector"] = {"no-such": "node"}
    spec["containers"][0]["args"] = [each.value for each in given]
    spec["containers"][0]["env"] = [{"name": f"V{n}", "value": each.value} for n, each in enumerate(given)]
    write("manifests/app.yaml", stuck)
    result = kwok_test(manifests="manifests")
    assert result.code == 1 and list(Path("kwok-results").rglob("pods.yaml"))
    assert leaks(given, result, *written("kwok-results")) == []


@pytest.fixture(params=["retry", "brev-run", "kwok-test"])
def run_script(request, job):
    """Runs a script with these variables, and makes it fail."""
    command = request.param
    if command == "brev-run":
        request.getfixturevalue("machines")
    kwok_test = request.getfixturevalue("kwok_test") if command == "kwok-test" else None

    def run(script, variables):
        script += "\nexit 22"
        if kwok_test:
            return kwok_test(run=script, env=variables)
        if command == "retry":
            return job(command, run=script, env=variables)
        listed = "--env=" + "\n".join(f"{name}={value}" for name, value in variables.items())
        return job(command, listed, gpu="L4", setup=script, run="true")

    return run


@pytest.mark.parametrize("seed", SEEDS)
def test_a_scripts_variables_and_what_it_masks(run_script, seed):
    given = secrets(random.Random(seed))
    named = {each.name.replace("-", "_"): each.value for each in given[::2]}
    masked = {f"V{number}": each.value[::-1] for number, each in enumerate(given[1::2])}
    script = [f'{name}=$(rev <<<"${name}"); echo "::add-mask::${name}"' for name in masked]
    script.append(f'echo "{QUOTED} ' + " ".join(f"${name}" for name in named | masked) + '"')
    result = run_script("\n".join(script), named | masked)
    assert result.code and QUOTED in result.reason
    assert leaks(given, result, *written("kwok-results"), log=False) == []


@pytest.mark.parametrize("seed", SEEDS)
def test_what_a_script_prints(run_script, tmp_path, seed):
    rng = random.Random(seed)
    given = rng.sample(secrets(rng), len(LINES))
    (tmp_path / "said").write_text(" ".join(map(Secret.line, given, LINES)))
    result = run_script(f'echo "{QUOTED} $(cat {tmp_path}/said)"', {})
    assert result.code and QUOTED in result.reason
    assert leaks(given, result, *written("kwok-results"), log=False) == []


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("shape", LINES)
def test_a_failed_line_in_the_comment_and_the_history(job, github, seed, shape):
    github.permissions = {**github.permissions, "pull-requests": "write"}
    project, given = Project(job, github), secrets(random.Random(seed))
    project.push()
    jobs = [printing(f"ValueError: {each.line(shape)}", name=f"job {n}") for n, each in enumerate(given)]
    run_id = project.run(*jobs, branch="mine")
    result = job("triage", run_id=run_id, comment=True, history="kept/history.json")
    (comment,) = [each.body for each in github.pull_comments(run_id) if each.author == BOT]
    (history,) = written("kept")
    assert "ValueError" in comment and "ValueError" in history
    assert leaks(given, result, comment, history) == []
