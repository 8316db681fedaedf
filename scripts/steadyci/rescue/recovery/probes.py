"""Asks a dependency whether it is back. A probe's text is untrusted: it picks no address and no command."""

from collections.abc import Callable
from contextlib import suppress

from steadyci.brev import catalog
from steadyci.brev.api import BrevApi, Organization
from steadyci.brev.offers import Offer
from steadyci.core.errors import Dependency, Failed, Refused, Unavailable
from steadyci.core.outage import Outage
from steadyci.github.api import GitHubApi

_MOST_LABELS = 3  # Each costs a request, and a fork can make up any number.


class Probes:
    """Each service is asked once, with no retry, until `refresh`: the next scan is the retry."""

    def __init__(
        self,
        brev: BrevApi | None,
        github: GitHubApi,
        warn: Callable[[str], None],
        external: Callable[[Outage], bool | None],
    ) -> None:
        self._external = external
        self._warn = warn
        self._github = github
        self._brev = brev
        self._organizations: list[Organization] | None = None
        self._catalogs: dict[str, list[Offer] | None] = {}
        self._unblocked: dict[str, bool | None] = {}

    def refresh(self) -> None:
        """Forget what the services said."""
        self._organizations = None
        self._catalogs.clear()

    def answers(self, outage: Outage) -> bool | None:
        """Return whether the dependency is back, or None when there is no way to tell."""
        if outage.dependency is Dependency.MERGE_BLOCK:
            return self._merges_allowed(outage.probe.get("label"))
        if outage.dependency is Dependency.EXTERNAL:
            return self._external(outage)
        if not self._brev or outage.dependency not in (Dependency.BREV_API, Dependency.BREV_CATALOG):
            return None
        try:
            if self._organizations is None:
                self._organizations = []
                with suppress(Unavailable):
                    self._organizations = self._brev.organizations()
            if outage.dependency is Dependency.BREV_API or not self._organizations:
                return bool(self._organizations)
            return self._on_offer(self._brev, self._organizations, outage)
        except Failed as error:
            self._warn(f"Brev cannot be probed, so a timer decides instead. {error}")
            self._brev = None
            return None

    def _on_offer(self, brev: BrevApi, organizations: list[Organization], outage: Outage) -> bool | None:
        wanted = catalog.from_probe(outage.probe)
        org = next((known.id for known in organizations if known.id == outage.probe.get("org")), None)
        if not wanted or not org:
            return None
        if org not in self._catalogs:
            self._catalogs[org] = None
            with suppress(Unavailable):
                self._catalogs[org] = brev.offers(org)
        try:
            catalog.select(wanted, self._catalogs[org] or [])
        except Unavailable:
            return False
        except Failed:
            pass  # The catalog answers and the request is wrong: a re-run tells its author so.
        return True

    def _merges_allowed(self, label: object) -> bool | None:
        if not isinstance(label, str) or not label.strip(", ") or not label.isprintable():
            return None
        if label not in self._unblocked and len(self._unblocked) < _MOST_LABELS:
            try:
                self._unblocked[label] = not self._github.open_issues(label)
            except Refused as error:
                if error.status != 422:  # Only a label that GitHub will not even search for.
                    raise
                self._unblocked[label] = None
        return self._unblocked.get(label, False)
