"""The inputs that say what `kwok-test` tests."""

import json

from steadyci.commands.options import catalogue, chart, cluster
from steadyci.commands.options.catalogue import ACCELERATOR, SERVICE
from steadyci.core import parse
from steadyci.core.command import Context, Input
from steadyci.gate.pair import Pair
from steadyci.kwok.folders import is_name, name_input
from steadyci.kwok.selection.cases import DEFAULT_DEPLOYER, CaseSettings, check_choice


@parse.OfList
def _names(text: str) -> list[str]:
    names = parse.unique(name_input)(text)
    if text.strip() and not names:
        raise ValueError("expected names separated by commas")
    return names


def _is_case_name(name: str) -> bool:
    """It is a recipe's name, or hardware such as `eks/h100`, and may end in a colon and a values file."""
    return all(map(is_name, name.partition(":")[0].split("/", 1)))


def _pairs(text: str) -> list[Pair]:
    if not text.strip():
        return []
    try:
        listed = json.loads(text)
        pairs = [
            Pair(item["recipe"], item["deployer"])
            for item in (listed if isinstance(listed, list) else [listed])
        ]
        if pairs and all(isinstance(name, str) and _is_case_name(name) for pair in pairs for name in pair):
            return list(dict.fromkeys(pairs))
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    raise ValueError('expected JSON such as [{"recipe": "eks", "deployer": "helm"}]')


RECIPE = Input("recipe", _names, "The recipes to test. Empty means all, skipping those that are unmapped.")
DEPLOYER = Input("deployer", _names, "The deployers to test each recipe with.", default=DEFAULT_DEPLOYER)
PAIRS = Input(
    "pairs",
    _pairs,
    "In place of `recipe` and `deployer`: one `{recipe, deployer}` or a JSON list, from `kwok-classify`.",
)
INPUTS = (RECIPE, DEPLOYER, PAIRS, SERVICE, ACCELERATOR)


def settings(ctx: Context) -> CaseSettings:
    return CaseSettings(
        catalogue=catalogue.settings(ctx),
        recipes=ctx[RECIPE],
        deployers=ctx[DEPLOYER],
        pairs=ctx[PAIRS],
        service=ctx[SERVICE],
        accelerator=ctx[ACCELERATOR],
        node_counts=cluster.counts(ctx),
        hardware=ctx[chart.HARDWARE],
        chart=chart.settings(ctx),
        clusters=ctx[chart.CLUSTER],
    )


def check(ctx: Context) -> None:
    check_choice(settings(ctx))
