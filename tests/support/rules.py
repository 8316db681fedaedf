"""The built-in rules as their files have them, with the examples that the product does not read."""

import yaml

from tests.support import ROOT

TRIAGE = ROOT / "scripts/steadyci/triage"


def table(path):
    return yaml.safe_load((TRIAGE / path).read_text(encoding="utf-8"))


OUTAGE_RULES = table("classify/builtin/outages.yml")["rules"]
FAILURE_RULES = table("classify/builtin/failures.yml")["rules"]
