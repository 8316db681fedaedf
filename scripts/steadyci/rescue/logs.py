"""Judges failed jobs' logs for `run-rescue`, with the rules of the default branch.

The rules are fetched and never read from the checkout, which may be a pull request's.
"""

import base64
import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from steadyci.core.errors import Failed, Refused
from steadyci.core.report import Report
from steadyci.github.api import Denied, GitHubApi
from steadyci.github.model import Annotation, Job
from steadyci.triage.classify import rules, rules_file
from steadyci.triage.classify.classifier import Classifier
from steadyci.triage.classify.failed_job import NO_LOG, FailedJob
from steadyci.triage.classify.jobs import judge_log, read_log
from steadyci.triage.history.logs import with_failures


class _Downloaded(NamedTuple):
    job_id: int
    log: Classifier | None


class JobLogs:
    """`path` is empty for the default file, which need not exist. Only with `triage` do its rules judge."""

    def __init__(self, api: GitHubApi, path: str, triage: bool, report: Report) -> None:
        self._api = api
        self._path = path
        self._triage = triage
        self._report = report
        self._rules: rules.LogRules | None = None
        self._last: _Downloaded | None = None

    def load_rules(self) -> rules.LogRules:
        if self._rules is None:
            self._rules = self._fetch_rules() or rules.builtin()
        return self._rules

    def judging_rules(self) -> rules.LogRules:
        return self.load_rules() if self._triage else rules.builtin()

    def allowed_errors(self, job: Job) -> list[str]:
        """Return the errors that `continue-on-error` steps left before an outage failed the job."""
        used = self.judging_rules()
        with self._tolerating(job):
            log = self._read(job, used)
            return log.allowed_errors() if log else []
        return []

    def judge(self, job: Job, annotations: Sequence[Annotation]) -> FailedJob:
        used = self.judging_rules()
        with self._tolerating(job):
            log, redact = self._read(job, used), self._report.redact
            return with_failures(judge_log(log, used, lambda: annotations, redact), log, redact)
        return NO_LOG

    def _read(self, job: Job, used: rules.LogRules) -> Classifier | None:
        """The questions about one job follow each other, so one download serves them all."""
        if not self._last or self._last.job_id != job.id:
            self._last = _Downloaded(job.id, read_log(self._api, job, used, self._report.redact))
        return self._last.log

    @contextlib.contextmanager
    def _tolerating(self, job: Job) -> Iterator[None]:
        """One job's log, which may be a fork's, must not stop every scan."""
        try:
            yield
        except Denied:
            raise
        except Failed as error:
            self._report.warning(
                f"The log of job {job.id} could not be read, so its failure counts as real. {error}"
            )

    def _fetch_rules(self) -> rules.LogRules | None:
        def content(row: Any) -> bytes | None:
            return base64.b64decode(row["content"]) if "content" in row else None

        path, data = self._path or rules_file.DEFAULT_PATH, None
        try:
            data = self._api.get(f"/contents/{quote(path)}", "contents: read", content)
        except Refused as error:
            if error.status != 404:
                raise
        if data is None and self._path:
            raise Failed(
                "The default branch has no such file. Merge it first, or correct the input rules.", file=path
            )
        return None if data is None else rules_file.parse(data, path)
