"""Builds a kustomization with the real kustomize."""

import os
from collections.abc import Sequence

from steadyci.core import files, processes
from steadyci.core.retry import Policy
from steadyci.core.runtime import Runtime
from steadyci.kwok import chart, kustomizations
from steadyci.kwok.cluster import programs
from steadyci.kwok.deploy.tools import Tools

_DOWNLOAD_DELAYS = [5.0, 20.0]
_DOWNLOAD_LIMIT = 900


def build(source: str, tools: Tools) -> str:
    """`source` is a folder, or an address that a kustomization could list among its resources."""
    if not chart.is_remote(source):
        return _build(os.path.abspath(source), tools)
    with processes.scratch(tools.runtime.env) as folder:
        files.write_json(os.path.join(folder, kustomizations.NAMES[0]), {"resources": [source]})
        return _build(folder, tools)


def build_alone(folder: str, runtime: Runtime) -> str:
    """Build one before there is a deploy, as for a cluster's folder. It fetches the programs itself."""
    policy = Policy.within(_DOWNLOAD_LIMIT, _DOWNLOAD_DELAYS, runtime)

    def find(name: str) -> str:
        return programs.find(runtime.env, policy, runtime.report.info, [name])[name]

    return build(folder, Tools(find, policy, runtime))


def build_unrestricted(folder: str, tools: Tools, *, charts: bool) -> str:
    """The kustomization may read any file, so the caller must have checked which it names."""
    return _build(folder, tools, ["--load-restrictor=LoadRestrictionsNone"], charts=charts)


def _build(folder: str, tools: Tools, flags: Sequence[str] = (), *, charts: bool = True) -> str:
    arguments = ["build", folder, *flags]
    if charts and kustomizations.has_charts(folder):
        arguments += ["--enable-helm", f"--helm-command={tools.find('helm')}"]
    return tools.run("kustomize", arguments, "kustomize could not build it", "Try `kustomize build` on it.")
