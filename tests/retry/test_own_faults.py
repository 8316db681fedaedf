"""A fault of the job's own is never an outage, and repeating a script never makes a fault."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.standins.github_world import Spec
from tests.support import needs
from tests.support.logs import step_log
from tests.support.runners import MINUTE, exited

# Its first answer in a folder is a 500, so a second attempt would pass.
SERVER = """
import http.server, os, pathlib

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if os.path.exists("asked") else int(os.environ["STATUS"]))
        pathlib.Path("asked").touch()
        self.end_headers()

    def log_message(self, *arguments):
        pass

server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
"""
START = f"read -r address < <({sys.executable} server.py); export address\n"
CURL_500 = "curl: (22) The requested URL returned error: 500"
DOWN = "echo 'curl: (22) The requested URL returned error: 503'; exit 22"


@pytest.mark.parametrize("status", [500, 503])
@pytest.mark.parametrize(
    "script",
    [
        'curl -fsS "$address/v1/infer"',
        'wget -O- "$address/v1/infer"',
        'wget -nv -O- "$address/v1/infer"',
        "bash smoke.sh",
    ],
)
def test_an_error_of_the_scripts_own_server_is_not_repeated(job, script, status):
    shutil.which("wget") or needs.missing("Wget", "install it")
    Path("server.py").write_text(SERVER)
    Path("smoke.sh").write_text('curl -fsS "$address/v1/infer"')
    result = job("retry", run=START + script, env={"STATUS": status})
    assert (result.code, result.outputs["attempts"], Path("asked").exists()) == (1, "1", True)


def test_a_script_file_says_whose_server_it_asked(job):
    Path("local.sh").write_text(f": curl -fsS http://localhost:8000/health\n{DOWN}")
    Path("remote.sh").write_text(f": curl -fsS https://files.example/a.whl\n{DOWN}")
    assert [job("retry", run=f"bash {name}.sh").code for name in ("local", "remote")] == [1, 75]


def asking(command, *output):
    return step_log(*output, code=22 if CURL_500 in output else 8).replace("./ci.sh", command)


WGET = [
    "--2026-10-15 10:00:00--  http://localhost:8000/v1/infer",
    "Connecting to localhost (localhost)|127.0.0.1|:8000... connected.",
    "HTTP request sent, awaiting response... 503 Service Unavailable",
    "2026-10-15 10:00:00 ERROR 503: Service Unavailable.",
]


@pytest.mark.parametrize(
    ("log", "is_outage"),
    [
        (asking("curl -fsS http://localhost:8000/v1/infer", CURL_500), False),
        (asking("./smoke.sh", CURL_500), False),
        (asking("./smoke.sh", *WGET), False),
        (asking("curl -fsS https://files.example/a.whl", CURL_500), True),
        (asking("./fetch.sh", *(line.replace("localhost", "files.example") for line in WGET[::3])), True),
    ],
)
def test_the_rescue_does_not_repeat_an_error_of_the_jobs_own_server(repo, github, log, is_outage):
    run_id = github.add_run(Spec("test", conclusion="failure", annotations=(exited(1),), log=log))
    repo.clock.advance(5 * MINUTE)
    assert repo.rescue(triage=True, routes="").value("rerun") == ([run_id] if is_outage else [])


@pytest.mark.parametrize(
    "first", ["mkdir build", "git init -q source; git clone -q source clone", "ln -s a b"]
)
@pytest.mark.parametrize("command", ["retry", "brev-run"])
def test_what_an_earlier_attempt_left_does_not_blame_the_change(job, machines, command, first):
    script = f"{first}\n{DOWN}"
    inputs = {"run": script} if command == "retry" else {"setup": script, "run": "true", "gpu": "L4"}
    result = job(command, **inputs)
    assert result.code == 75 and "Attempt 2 met what an earlier one left" in result.reason


def test_what_was_there_before_the_first_attempt_does(job):
    Path("build").mkdir()
    assert job("retry", run="mkdir build").code == 1


def test_python_does_not_hold_back_its_output_from_silence(job):
    program = "import sys; sys.exit(not sys.stdout.write_through)"
    assert job("retry", run=f"{sys.executable} -c '{program}'", silence="1h").code == 0
