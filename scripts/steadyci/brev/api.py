"""Brev's HTTP API. Each method sends one request; the caller decides what to repeat."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from steadyci.brev.offers import Offer, parse_offer
from steadyci.brev.workspaces import Workspace, parse_workspace
from steadyci.core.clock import Clock
from steadyci.core.errors import Dependency, Failed, Refused, Transient
from steadyci.core.http import Http, Reply, address
from steadyci.core.text import join_some

API_URL = "https://brevapi.us-west-2-prod.control-plane.brev.dev"
PUBLIC_API_URL = "https://api.brev.dev"
_CATALOG = "/devplaneapi.v1.InstanceService/ListOrganizationAvailableInstanceTypes"
_NOT_FOUND = "code = NotFound"  # Brev answers with this and a 500 for a machine that is gone.


class _BrevHttp(Http):
    def check(self, reply: Reply) -> Reply:
        """Users report the words of Brev's rate limit, but not its status, so the words decide."""
        try:
            return super().check(reply)
        except Refused as error:
            if "rate limit" not in error.detail.lower():
                raise
            raise Transient(
                self.dependency, error.message, status=429, retry_after=self.retry_after(reply)
            ) from None


class Organization(NamedTuple):
    id: str
    name: str

    def __str__(self) -> str:
        return f"{self.name} ({self.id})"


class BrevApi:
    def __init__(self, key: str, env: Mapping[str, str], clock: Clock, timeout: float) -> None:
        shared: dict[str, Any] = {"env": env, "clock": clock, "timeout": timeout, "token": key}
        self.http: Http = _BrevHttp(
            address(env, "BREV_API_URL", API_URL), "Brev's API", Dependency.BREV_API, **shared
        )
        self._catalog = _BrevHttp(
            address(env, "BREV_PUBLIC_API_URL", PUBLIC_API_URL),
            "Brev's catalog",
            Dependency.BREV_CATALOG,
            headers={"Connect-Protocol-Version": "1"},
            **shared,
        )

    def organizations(self) -> list[Organization]:
        rows = _read(self.http, "BREV_API_URL", "GET", "/api/organizations")
        if not isinstance(rows, list) or not all(_has_id(row) for row in rows):
            raise self.http.transient("sent something other than a list of organizations")
        return [Organization(row["id"], str(row.get("name") or row["id"])) for row in rows]

    def offers(self, org_id: str) -> list[Offer]:
        """Return the organization's whole catalog, sold-out types included."""
        options = {
            "includeCpu": True,
            "uniqueInstanceType": True,
            "includeUnavailable": True,
            "includePreemptible": False,
            "skipAccessFilter": False,
        }
        body = {"organizationId": org_id, "options": options}
        reply = _read(self._catalog, "BREV_PUBLIC_API_URL", "POST", _CATALOG, body=body)
        rows = reply.get("items", []) if isinstance(reply, dict) else None  # An empty catalog is `{}`.
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            raise self._catalog.transient("sent something other than a list of instance types")
        if reply.get("nextPageToken"):
            raise self._catalog.transient("sent only part of its list")
        return [parse_offer(row) for row in rows]

    def workspaces(self, org_id: str) -> list[Workspace]:
        """Return every machine of the organization, whoever made it."""
        rows = _read(self.http, "BREV_API_URL", "GET", _workspaces_path(org_id))
        if rows is None:  # Brev writes an empty list as null.
            return []
        if isinstance(rows, list):
            machines = [machine for machine in map(parse_workspace, rows) if machine]
            if len(machines) == len(rows):
                return machines
        raise self.http.transient("sent something other than a list of machines")

    def workspace(self, instance_id: str) -> Workspace | None:
        """Return None when Brev does not show it. Only the list can confirm that it is gone."""
        try:
            return self._one(self.http.json("GET", _workspace_path(instance_id)))
        except Refused:
            return None
        except Transient as error:
            if _is_not_found(error):
                return None
            raise

    def create(self, org_id: str, body: Mapping[str, object]) -> Workspace:
        """This is not idempotent, so `leasing/create.py` decides whether it may be sent again."""
        return self._one(self.http.json("POST", _workspaces_path(org_id), body=body))

    def delete(self, instance_id: str, timeout: float | None = None) -> None:
        """Brev only starts the deletion."""
        try:
            self.http.check(self.http.send("DELETE", _workspace_path(instance_id), timeout=timeout))
        except Transient as error:
            if _is_not_found(error):
                raise Refused(f"{error.message}.", status=404, detail=error.message) from None
            raise

    def _one(self, row: object) -> Workspace:
        workspace = parse_workspace(row)
        if not workspace:
            raise self.http.transient("sent something other than a machine")
        return workspace


def _is_not_found(error: Transient) -> bool:
    return error.status == 500 and _NOT_FOUND in error.message


def _workspaces_path(org_id: str) -> str:
    return f"/api/organizations/{quote(org_id, safe='', errors='replace')}/workspaces"


def _workspace_path(instance_id: str) -> str:
    return f"/api/workspaces/{quote(instance_id, safe='', errors='replace')}"


def _has_id(row: object) -> bool:
    return isinstance(row, dict) and isinstance(row.get("id"), str) and bool(row["id"])


def _read(http: Http, variable: str, method: str, path: str, **options: Any) -> Any:
    try:
        return http.json(method, path, **options)
    except Refused as error:
        if error.status in (401, 403):
            raise Failed(
                f"Brev rejected the API key: {error} Keys start with bak- and expire, by default after "
                "30 days. Make a new one in Brev's console and update BREV_API_KEY."
            ) from None
        raise Failed(f"{error} Check {variable}; if it is unset, Brev's API may have changed.") from None


def pick_organization(found: Sequence[Organization], wanted: str) -> Organization:
    """`wanted` is an id, a name in any case, or empty for the key's only organization."""
    if not found:
        raise Failed("The API key belongs to no organization. Make a new key in Brev's console.")
    by_name = [org for org in found if not wanted or org.name.casefold() == wanted.casefold()]
    matches = [org for org in found if org.id == wanted] or by_name
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise Failed(
            f"The API key fits several organizations: {join_some(map(str, matches))}. Set org to one id."
        )
    raise Failed(
        f"The API key belongs to {join_some(map(str, found))}, not to {wanted!r}. "
        "Use a key of that organization, or correct the input org."
    )
