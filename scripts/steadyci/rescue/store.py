"""Keeps `run-rescue`'s state between scans, in one closed issue.

The issue's body is a snapshot. It saves requests, and two rescuers may overwrite each other's. What must
never be lost, that we must re-run a run that we cancel, is a comment, because comments only ever add up.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from steadyci.core import outage
from steadyci.core.errors import Failed
from steadyci.core.markdown import Link, inline
from steadyci.core.outage import Outage
from steadyci.github import marker
from steadyci.github.api import GitHubApi
from steadyci.github.issues import BODY_LIMIT, StateIssues
from steadyci.github.model import Comment, Issue, Run
from steadyci.rescue.state import (
    CANCEL_PLANNED,
    CANCELLED_BY_OTHERS,
    CLEAR,
    KIND,
    PENDING_RERUN_KIND,
    READING,
    RERUN_PENDING,
    STATES,
    VERSION,
    WAITING,
    PendingRerun,
    RunEntry,
    Snapshot,
    StoredOutage,
)

_MOST_OWN_COMMENTS = 20
_TITLE = "steadyci run-rescue: its memory"
_PREFACE = (
    "run-rescue remembers here which runs wait for an outage to end, and which it has cancelled and must "
    "re-run. The issue stays closed and needs nobody. Each scan's summary lists the runs."
)


class StateStore:
    def __init__(self, api: GitHubApi, identity: str, warn: Callable[[str], None]) -> None:
        self._api = api
        self._issues = StateIssues(api, KIND, identity, state="all")
        self._issue = next(iter(self._issues.find()), None)
        self._snapshot = self._load(self._issue, warn) if self._issue else Snapshot()
        self._saved = self._body()
        self.entries = self._snapshot.runs

    @property
    def cost_of_saving(self) -> int:
        return 1 if self._issue else 4  # Open it, look its author up, look for a duplicate, close it.

    def read_pending_reruns(self) -> None:
        issue, snapshot = self._issue, self._snapshot
        if not issue or issue.comments == snapshot.comments:
            return
        for comment in self._issues.comments(issue, snapshot.last_comment_at):
            if comment.id > snapshot.last_comment:
                if self._trusts(issue, comment) and comment.id not in snapshot.own_comments:
                    self._take_over(comment)
                snapshot.last_comment, snapshot.last_comment_at = comment.id, comment.created
        snapshot.comments, snapshot.own_comments = issue.comments, []

    def is_ours(self, comment: Comment) -> bool:
        """With a person's token, our comments have the author of the state's issue, and not `identity`."""
        return self._trusts(self._issue, comment) if self._issue else self._issues.is_own(comment.author)

    def entry(self, run: Run) -> RunEntry | None:
        """Return what is known of the run's latest attempt."""
        entry = self.entries.get(run.id)
        return entry if entry and entry.attempt >= run.attempt else None

    def add_outages(self, entry: RunEntry, found: Iterable[Outage]) -> None:
        """Any job can print a probe, so their size is bounded: tightly for a fork, which has no Brev key."""
        for down in found:
            text = "{}"
            with suppress(RecursionError):
                text = json.dumps(down.probe, separators=(",", ":"), sort_keys=True)
            fits = len(text) <= 100 and not entry.outages if entry.fork else len(entry.outages) < 20
            probe = StoredOutage(down.dependency.value, text if fits else "{}")
            key = hashlib.sha256(f"{probe.dependency}{probe.json}".encode()).hexdigest()[:12]
            if key not in entry.outages:
                entry.outages.append(key)
                self._snapshot.probes[key] = probe

    def outages(self, entry: RunEntry) -> list[Outage]:
        probes = filter(None, map(self._snapshot.probes.get, entry.outages))
        return list(filter(None, (outage.restore(probe.dependency, probe.json) for probe in probes)))

    def add_pending_reruns(self, runs: Sequence[Run]) -> None:
        """Returns only once they are stored where the next rescuer will find it."""
        issue = self._issue or self._create()
        pending = PendingRerun(
            {
                run.id: RunEntry(run.workflow, run.attempt, CANCEL_PLANNED, self._api.clock.now())
                for run in runs
            }
        )
        links = ", ".join(inline(Link(str(run.id), self._api.run_url(run.id))) for run in runs)
        text = f"About to cancel and re-run, if they are still stuck on stalled runners: {links}."
        comment = self._issues.comment(
            issue, f"{text}\n\n{marker.dump(PENDING_RERUN_KIND, VERSION, pending)}"
        )
        if not self._trusts(issue, comment):
            raise Failed(f"The token is {comment.author}'s. Set the input identity to that in every step.")
        self.entries.update(pending.runs)
        self._snapshot.own_comments.append(comment.id)
        # Otherwise the next scan reads and clears them.
        if len(self._snapshot.own_comments) < _MOST_OWN_COMMENTS:
            self._snapshot.comments += 1

    def forget_before(self, time: float, workflows: Sequence[str]) -> None:
        """An entry that waits, or is another rescuer's, goes only when GitHub could no longer re-run it."""
        now = self._api.clock.now()
        for run_id, entry in list(self.entries.items()):
            done = entry.workflow in workflows and entry.state not in (WAITING, *RERUN_PENDING)
            kept_since = now - 31 * 86400
            if entry.state == CLEAR:
                kept_since = now - 3600
            elif done:
                kept_since = time
            if entry.at < kept_since:
                del self.entries[run_id]

    def save(self) -> None:
        if self._body() == self._saved:
            return
        while len(self._body()) > BODY_LIMIT:
            spare = sorted(self.entries, key=lambda run_id: _importance(self.entries[run_id]))
            noted = [run_id for run_id in spare if self.entries[run_id].notes]
            for run_id in (noted or spare)[: 1 + len(spare) // 20]:
                if noted:  # Notes only explain, so they all go before any entry does.
                    self.entries[run_id].notes = []
                else:
                    del self.entries[run_id]
        issue = self._issue or self._create()
        self._issues.update(issue, body=self._body(), state="closed", state_reason="completed")

    def _create(self) -> Issue:
        created = self._issues.create(_TITLE, f"{_PREFACE}\n\n{marker.dump(KIND, VERSION, Snapshot())}")
        self._issue = next(iter(self._issues.find()), created)  # Another rescuer may have been first.
        if self._issue.number != created.number:
            self._issues.update(created, state="closed", state_reason="not_planned", labels=[])
        return self._issue

    def _body(self) -> str:
        snapshot = self._snapshot
        used = {key for entry in snapshot.runs.values() for key in entry.outages}
        snapshot.probes = {key: probe for key, probe in snapshot.probes.items() if key in used}
        return f"{_PREFACE}\n\n{marker.dump(KIND, VERSION, snapshot)}"

    def _trusts(self, issue: Issue, comment: Comment) -> bool:
        return self._issues.is_own(comment.author) or comment.author == issue.author

    def _take_over(self, comment: Comment) -> None:
        with suppress(marker.UnreadableMarker):
            for run_id, planned in marker.load(
                PENDING_RERUN_KIND, VERSION, PendingRerun, comment.body
            ).runs.items():
                known = self.entries.get(run_id)
                # A rescuer that had not seen this comment yet may have taken our cancel for a person's.
                outdated = (
                    known
                    and known.attempt == planned.attempt
                    and (known.state in (CLEAR, READING) or known.why == CANCELLED_BY_OTHERS)
                )
                if not known or known.attempt < planned.attempt or outdated:
                    self.entries[run_id] = planned

    @staticmethod
    def _load(issue: Issue, warn: Callable[[str], None]) -> Snapshot:
        try:
            return marker.load(KIND, VERSION, Snapshot, issue.body)
        except marker.NewerVersion as error:
            raise Failed(f"The state in {issue.url} {error}. Upgrade steadyci.") from None
        except marker.UnreadableMarker as error:
            warn(f"The state in {issue.url} {error}. It is rebuilt from the runs and the issue's comments.")
            return Snapshot()


def _importance(entry: RunEntry) -> tuple[int, bool, bool, float]:
    """A cancelled run shows as such in any list, while a failure costs requests to judge again."""
    rank = STATES.index(entry.state) if entry.state in STATES else 0
    return rank, entry.why != CANCELLED_BY_OTHERS, not entry.fork, entry.at
