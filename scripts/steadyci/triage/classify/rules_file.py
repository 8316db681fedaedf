"""Reads a user's rules file. It is a stored format."""

import os
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from steadyci.core import files
from steadyci.core.errors import FaultList
from steadyci.core.text import did_you_mean
from steadyci.triage.classify import matching
from steadyci.triage.classify.rules import CHANGE, OUTAGE, LogRules, Rule, builtin

if TYPE_CHECKING:
    from steadyci.core.fields import Fields

VERSION = 1
DEFAULT_PATH = ".github/steadyci-rules.yml"
_FILE_KEYS = ("version", "rules", "disable")
_RULE_KEYS = ("name", "cause", "dependency", "pattern", "example", "near-miss", "in-tests", "probe", "source")
_ADDRESS = re.compile(r"https://(?:[\w.-]+|\[[\da-f:]+\])(?::\d{1,5})?(?:[/?]\S*)?", re.IGNORECASE)
_NAME = re.compile(r"[^\r\n]{1,60}")


def load(path: str = "", root: str = ".") -> LogRules | None:
    """Our rules with those of `path`, or of the default file. None when there is no file.

    The default file lies under `root`, or else at the top of the checkout that holds `root`.
    """
    if not path:
        defaults = (os.path.normpath(os.path.join(folder, DEFAULT_PATH)) for folder in (root, _top_of(root)))
        path = next(filter(os.path.lexists, defaults), "")
    return parse(files.read_bytes(path), path) if path else None


def _top_of(folder: str) -> str:
    inside = Path(folder).resolve()
    return next((str(top) for top in (inside, *inside.parents) if os.path.lexists(top / ".git")), folder)


def parse(data: bytes, path: str) -> LogRules:
    from steadyci.core import yamlfile  # With no rules file, a command does without PyYAML.
    from steadyci.core.fields import Fields

    fields = Fields(yamlfile.parse_mapping(data, path), path)
    faults = FaultList()
    ours = builtin()
    fields.version(VERSION)
    with faults.collect():
        fields.check_keys(_FILE_KEYS)
    known = [rule.name for rule in (*ours.outages, *ours.changes)]
    disabled = fields.texts("disable")
    for name in disabled:
        if name not in known:
            hint = did_you_mean(name, known) or " `steadyci triage` shows each job's rule."
            faults.add(fields.fault("disable", f"names {name!r}, which is not a built-in rule.{hint}"))
    own: list[Rule] = []
    for entry in fields.sections("rules"):
        with faults.collect():
            entry.check_keys(_RULE_KEYS)
        with faults.collect():
            taken = {*(set(known) - set(disabled)), *(rule.name for rule in own)}
            own.append(_rule(entry, taken))
            _check_examples(entry, own[-1])
    faults.raise_any()
    outages = [rule for rule in ours.outages if rule.name not in disabled]
    changes = [rule for rule in ours.changes if rule.name not in disabled]
    return LogRules(outages, changes, ours.terms, ours.cues, own)


def _rule(entry: "Fields", taken: set[str]) -> Rule:
    cause = entry.text("cause").lower() or OUTAGE
    if cause not in (OUTAGE, CHANGE):
        raise entry.fault("cause", f"must be `{OUTAGE}` or `{CHANGE}`, not {cause!r}.")
    needed = {
        "name": "Name the rule.",
        **({"dependency": "Name the service that was down."} if cause == OUTAGE else {}),
        "pattern": "Add a regular expression for the error's line.",
        "example": "Paste a line that the pattern must match.",
        "near-miss": "Add a similar line that the pattern must not match.",
    }
    for key, fix in needed.items():
        if not entry.text(key):
            raise entry.fault(key, f"is missing. {fix}")
    name, pattern = entry.text("name"), entry.text("pattern")
    if not _NAME.fullmatch(name):
        raise entry.fault("name", "must be one line of at most 60 characters. Shorten it.")
    if name in taken:
        raise entry.fault(
            "name", f"repeats {name!r}. Choose another, or list a built-in rule under `disable`."
        )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        problem = f"is not a regular expression: {error}. Put `\\` before a bracket that is meant as text."
        raise entry.fault("pattern", problem) from None
    in_tests = entry.data.get("in-tests", False)
    if not isinstance(in_tests, bool):
        raise entry.fault("in-tests", "must be `true` or `false`, without quotes.")
    return Rule(
        name,
        cause,
        (pattern,),
        dependency=entry.text("dependency") if cause == OUTAGE else "",
        scope="step",
        in_tests=in_tests,
        in_warnings=True,
        overrules="all",
        file=entry.path,
        line=entry.data.line_of("pattern"),
        probe=_probe(entry, cause),
    )


def _probe(entry: "Fields", cause: str) -> str:
    address = entry.text("probe").strip()
    if address and cause != OUTAGE:
        raise entry.fault("probe", f"has no effect in a rule whose cause is `{cause}`. Remove it.")
    if address and not _ADDRESS.fullmatch(address):
        raise entry.fault("probe", "must start with https:// and hold no login or space. Correct it.")
    return address


def _check_examples(entry: "Fields", rule: Rule) -> None:
    example, near_miss = entry.text("example").splitlines(), entry.text("near-miss").splitlines()
    (found,) = matching.match([rule], [*example, *near_miss])
    if not any(index < len(example) for index in found):
        raise entry.fault(
            "example", "does not match the pattern, which sees one line at a time. Correct one of them."
        )
    if any(index >= len(example) for index in found):
        raise entry.fault("near-miss", "matches the pattern. Make the pattern narrower.")
