"""A machine as Brev describes it, and the request that makes one."""

import json
import re
from typing import NamedTuple

from steadyci.brev.offers import Offer
from steadyci.core.text import one_line, shorten

# Brev's own CLI asks for this much. We never ask for less, because a disk smaller than the image fails
# after the create, though the catalog allows it.
DEFAULT_DISK_GB = 120
# These are the providers' words for a lack of machines or of quota:
# https://github.com/brevdev/cloud/blob/main/v1/errors.go
CAPACITY = re.compile(r"\w*capacity\w*|out of stock|sold out|insufficient resources", re.IGNORECASE)
QUOTA = re.compile(r"resource.?(?:pool.?)?exhausted|\w*quota\w*", re.IGNORECASE)
_ENDED = ("FAILURE", "STOPPING", "STOPPED", "DELETING", "DELETED")


class Workspace(NamedTuple):
    """Only these fields are kept, because a reply also holds passwords."""

    id: str
    name: str
    status: str
    build: str
    message: str
    health: str
    instance_type: str

    @property
    def ended(self) -> bool:
        """A status that we do not know is not an end."""
        return self.status in _ENDED

    @property
    def lacked_capacity(self) -> bool:
        """Brev accepted the create, and the provider then had no machine to give."""
        return self.status == "FAILURE" and bool(CAPACITY.search(self.message) or QUOTA.search(self.message))

    @property
    def condition(self) -> str:
        details = ", ".join(filter(None, [self.build and f"setup {self.build}", self.message]))
        status = self.status or "of unknown status"
        return shorten(one_line(f"{status} ({details})" if details else status), 400)


def parse_workspace(row: object) -> Workspace | None:
    if not isinstance(row, dict):
        return None
    keys = ("id", "name", "status", "verbBuildStatus", "statusMessage", "healthStatus", "instanceType")
    workspace = Workspace(*(row[key] if isinstance(row.get(key), str) else "" for key in keys))
    if workspace.status == "FAILURE" and not workspace.lacked_capacity:
        words = [workspace.message, _capacity_words(row.get("environment"))]
        workspace = workspace._replace(message=", ".join(filter(None, words)))
    return workspace if workspace.id else None


def _capacity_words(environment: object) -> str:
    """The cause may stand only in a failed task. The rest of a task is unknown to us, and is not kept."""
    tasks = environment.get("tasks") if isinstance(environment, dict) else None
    if not isinstance(tasks, list):
        return ""
    failed = [task for task in tasks if isinstance(task, dict) and task.get("status") != "succeeded"]
    text = json.dumps([list(task.values()) for task in failed])
    found = CAPACITY.search(text) or QUOTA.search(text)
    return found[0] if found else ""


def disk_size(offer: Offer, wanted_gb: int | None) -> int:
    size = max(wanted_gb or 0, DEFAULT_DISK_GB, offer.disk_min_gb or 0)
    return int(min(size, offer.disk_max_gb or size))


def create_body(name: str, offer: Offer, disk_gb: int | None) -> dict[str, object]:
    """Brev refuses a body that leaves out the empty fields."""
    return {
        "name": name,
        "instanceType": offer.instance_type,
        "cloudCredId": offer.cloud_cred_id,
        "diskStorage": f"{disk_size(offer, disk_gb)}Gi",
        "workspaceVersion": "v1",
        "workspaceTemplateId": "4nbb4lg2s",
        "workspaceClassId": "2x8",
        "isStoppable": False,
        "vmBuild": {"forceJupyterInstall": False},
        "portMappings": {},
        "execsV1": {},
        "reposV1": {},
        "labels": None,
        "files": None,
        "launchJupyterOnStart": False,
        "vmOnlyMode": False,
        "applications": [],
        "description": "",
        "primaryApplicationId": "",
        "startupScript": "",
        "gitRepo": "",
        "initBranch": "",
        "startupScriptPath": "",
        "dotBrevPath": "",
        "baseImage": "",
    }
