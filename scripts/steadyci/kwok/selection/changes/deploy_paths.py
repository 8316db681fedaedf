"""The input `deploy-paths`: the files that are deployed, and which recipes a change to them reaches."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from steadyci.core.report import Report
from steadyci.kwok import chart, chart_metadata, kustomizations, paths, syncs
from steadyci.kwok.chart import ChartSettings
from steadyci.kwok.folders import within
from steadyci.kwok.paths import KINDS_FILE
from steadyci.kwok.selection.changes.change import Change
from steadyci.kwok.selection.coverage import RecipeStatus

EVERYTHING = "**"


def of_chart(settings: ChartSettings) -> list[str]:
    """Return the chart, the local charts that it depends on, and the values files."""
    if chart.is_remote(settings.chart) or not settings.chart:
        return list(settings.values)
    # A values file inside the chart is covered by the chart's folder.
    return [*map(glob.escape, chart_metadata.local_charts(settings.chart)), *settings.values]


def others(listed: Sequence[str], kinds_file: str) -> list[str]:
    """Return the paths among `base-values` and `before`, and the kinds file."""
    return [*(path for path in listed if not chart.is_remote(path)), kinds_file or KINDS_FILE]


def affected(
    patterns: Sequence[str],
    root: str,
    statuses: Sequence[RecipeStatus],
    change: Change,
    report: Report | None,
    more: Sequence[str],
) -> dict[str, list[str]]:
    """Return each testable recipe that the change reaches through these paths, with why.

    With `report`, it warns of one of `patterns` that matches nothing.
    """
    reasons: dict[str, list[str]] = {}
    by_pattern: dict[str, list[str]] = {}
    for pattern in (*patterns, *more):
        used = pattern in more
        for status in (entry for entry in statuses if entry.match):
            words = {"recipe": status.name, "service": status.service, "accelerator": status.accelerator}
            filled = paths.fill(
                pattern, {name: glob.escape(word) for name, word in words.items()} | {"deployer": "*"}
            )
            if filled not in by_pattern:
                by_pattern[filled] = _changed_under(filled, root, change)
            if changed := by_pattern[filled]:
                used = True
                reasons.setdefault(status.name, []).extend(f"{path} is deployed" for path in changed[:4])
        wild = paths.fill(pattern, dict.fromkeys(paths.PLACEHOLDERS, "*"))
        if report and not used and pattern != EVERYTHING and not any(map(_matches, _places(wild, root))):
            report.warning(f"Input deploy-paths names {pattern!r}, which matches nothing. Check it.")
    return reasons


def _places(pattern: str, root: str) -> list[str]:
    """A path may be relative to the working directory or to the root."""
    tops = dict.fromkeys(glob.escape(os.path.realpath(top)) for top in (".", root))
    return [os.path.normpath(os.path.join(top, os.path.expanduser(pattern))) for top in tops]


def _matches(pattern: str) -> list[str]:
    return [pattern] if os.path.lexists(pattern) else glob.glob(pattern, recursive=True)


def _changed_under(pattern: str, root: str, change: Change) -> list[str]:
    found = list(change.paths)
    if pattern != EVERYTHING:
        places = _places(pattern, root)
        linked = [glob.escape(target) for place in places for target in _link_targets(_matches(place), root)]
        split = [path.split(os.sep) for path in (*places, *linked)]
        found = [
            path
            for path, target in change.paths.items()
            if any(
                _overlaps(parts, spelling.split(os.sep), path)
                for parts in split
                for spelling in {path, target}
            )
        ]
    change.reached.update(change.paths[path] for path in found)
    return [os.path.relpath(path) for path in found]


def _overlaps(pattern: Sequence[str], parts: Sequence[str], path: str) -> bool:
    """Return whether the pattern matches the path or a folder above it, or could match inside it."""
    if not pattern:
        return True
    if not parts:
        # It is a submodule or a link to a folder. A deleted name with no extension may have been one.
        return os.path.isdir(path) or not (os.path.lexists(path) or os.path.splitext(path)[1])
    if pattern[0] == "**":
        return any(_overlaps(pattern[1:], parts[skip:], path) for skip in range(len(parts) + 1))
    same = parts[0] == pattern[0] or fnmatchcase(parts[0], pattern[0])
    return same and _overlaps(pattern[1:], parts[1:], path)


def _link_targets(tops: Sequence[str], root: str) -> Iterator[str]:
    """Yield where the links, kustomizations and syncs at, above and below these paths lead a deploy."""
    queue, seen = [os.path.realpath(path) for path in tops], set()
    while queue:
        top = queue.pop()
        if top in seen:
            continue
        seen.add(top)
        yield top
        if os.path.basename(top) in kustomizations.NAMES:
            queue.append(os.path.dirname(top))
        queue += _synced_by(top, root)
        for folder, inner, names in os.walk(top):
            listed = [os.path.join(folder, name) for name in (*inner, *names)]
            queue += [target for path in listed for target in _synced_by(path, root)]
            queue += [os.path.realpath(path) for path in listed if os.path.islink(path)]
            if kustomizations.folder_of(folder):
                queue += kustomizations.named_by(folder)


def _synced_by(path: str, root: str) -> Iterator[str]:
    """Yield what Flux's and Argo CD's objects in a file deploy, if it lies in this checkout."""
    if not (path.endswith((".yaml", ".yml", ".json")) and os.path.isfile(path)):
        return
    named = [name for item in syncs.in_file(path) for name in syncs.files_of(item) if name.isprintable()]
    for top in dict.fromkeys(map(os.path.realpath, (".", root))):
        for name in named:
            plain = re.sub(r"[^/]*[*?[].*", "", name)  # A pattern stands for its whole folder.
            place = os.path.realpath(os.path.join(top, plain))
            if within(place, top):
                yield place
