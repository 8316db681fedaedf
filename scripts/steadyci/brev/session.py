"""What every Brev command starts from: the client, the organization, the CLI and the record of time spent."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from steadyci.brev import cli, install
from steadyci.brev.api import BrevApi, Organization, pick_organization
from steadyci.core import event
from steadyci.core.clock import Deadline
from steadyci.core.errors import Failed
from steadyci.core.retry import Policy
from steadyci.core.runtime import Runtime
from steadyci.core.timeline import PhaseClock
from steadyci.core.waiting import Waiter
from steadyci.remote import ssh


class Account(NamedTuple):
    """`org` is the id or name that the key must belong to, or is empty."""

    key: str
    request_timeout: float
    org: str


class CliSource(NamedTuple):
    """Where Brev's CLI comes from: the user's own `path`, or else a release."""

    version: str
    sha256: str
    url: str
    path: str = ""

    def release(self) -> install.CliRelease:
        system = os.uname()
        return install.release(self.version, self.sha256, self.url, system.sysname, system.machine)


def connect(account: Account, runtime: Runtime) -> BrevApi:
    """Return a client. No request is sent yet."""
    if not account.key:
        raise Failed(_why_no_key(runtime))
    return BrevApi(account.key, runtime.env, runtime.clock, account.request_timeout)


def _why_no_key(runtime: Runtime) -> str:
    if event.current(runtime.env).from_fork:
        return (
            "No Brev API key: this pull request comes from a fork, and a fork's runs get no secrets. "
            "A maintainer can push the reviewed commit to a branch of this repository and run it there, or "
            'approve it with the workflow under "Pull requests from forks" in steadyci\'s docs/brev.md.'
        )
    if runtime.env.get("GITHUB_ACTOR") == "dependabot[bot]":
        return "No Brev API key: Dependabot's runs get only Dependabot secrets. Add BREV_API_KEY to those."
    if runtime.report.on_runner:
        return "No Brev API key. Store one as a secret and pass `api-key: ${{ secrets.BREV_API_KEY }}`."
    return "No Brev API key. Set the variable BREV_API_KEY."


def find_organization(
    api: BrevApi, wanted: str, policy: Policy, on_attempt: Callable[[int], None] | None = None
) -> Organization:
    return pick_organization(policy.run(api.organizations, on_attempt), wanted)


class Session:
    """One command's use of Brev. `stack` holds its temporary files, which go when the command ends."""

    def __init__(self, account: Account, delays: Sequence[float], runtime: Runtime, stack: ExitStack) -> None:
        self.account = account
        self.delays = delays
        self.runtime = runtime
        self.report = runtime.report
        self.stack = stack
        self.api = connect(account, runtime)
        self.timeline = PhaseClock(runtime.clock)
        self.waiter = Waiter(self.timeline, runtime.report)

    def policy(self, seconds: float) -> Policy:
        return Policy(self.delays, Deadline(self.timeline, seconds), self.timeline, self.waiter.warn)

    def organization(self, policy: Policy) -> Organization:
        return find_organization(self.api, self.account.org, policy)

    def check_org_id(self, org_id: str, policy: Policy) -> None:
        """A lease names its organization, so Brev is asked only when the input `org` may differ."""
        wanted = self.account.org
        if wanted not in ("", org_id) and self.organization(policy).id != org_id:
            raise Failed(f"The lease belongs to {org_id}, not to {wanted!r}. Correct the input org.")

    def prepare_cli(self, source: CliSource) -> Callable[[Policy], str]:
        """Check what SSH needs, and return a function that fetches Brev's CLI and gives its path."""
        env = self.runtime.env
        ssh.find_ssh(env)
        if not source.path:
            release = source.release()
            return lambda policy: cli.check_download(
                install.install(release, env, self.runtime.clock, policy), env
            )
        own = cli.check_cli(source.path, env)
        return lambda _: own

    def fetch_cloudflared(self, cli_path: str, policy: Policy) -> None:
        with cli.connect("", cli_path, self.account.key, self.runtime.env) as connection:
            policy.run(connection.fetch_cloudflared)

    def open_ssh(self, name: str, cli_path: str) -> ssh.Ssh:
        return self.stack.enter_context(cli.connect(name, cli_path, self.account.key, self.runtime.env))

    def show_timeline(self) -> None:
        if self.timeline.rows:
            self.report.table(("Phase", "Time", "Waits"), self.timeline.rows)


@contextmanager
def begin(account: Account, delays: Sequence[float], runtime: Runtime) -> Iterator[Session]:
    with ExitStack() as stack:
        session = Session(account, delays, runtime, stack)
        stack.callback(session.show_timeline)
        yield session
