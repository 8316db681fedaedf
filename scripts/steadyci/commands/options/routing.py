"""The inputs that `queue-watch`, `runner-select` and `run-rescue` have in common."""

from steadyci.core import parse
from steadyci.core.command import Input

ROUTES = Input("routes", parse.text, "The routes file.", default=".github/runner-routes.yml")
IDENTITY = Input(
    "identity",
    parse.text,
    "The login that writes steadyci's issues and comments. Change it if the token is a GitHub App's.",
    default="github-actions[bot]",
)
RESERVE = Input(
    "request-reserve",
    parse.integer(0),
    "Stop when only this many requests of the hourly limit are left, for `runner-select` and others.",
    default="200",
)
STAY = Input(
    "stay",
    parse.duration,
    "For how long to keep polling in this job while there is something to wait for. 0 means one scan.",
    default="0",
)
SCAN_BUDGET = 60  # Watch and rescue share these, of the 83 that GITHUB_TOKEN allows in five minutes.
