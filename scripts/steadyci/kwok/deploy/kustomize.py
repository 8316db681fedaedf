"""Builds a kustomization with the real kustomize."""

import os

from steadyci.core import files, processes
from steadyci.kwok import chart, kustomizations
from steadyci.kwok.deploy.tools import Tools


def build(source: str, tools: Tools) -> str:
    """`source` is a folder, or an address that a kustomization could list among its resources."""
    if not chart.is_remote(source):
        return _build(os.path.abspath(source), tools)
    with processes.scratch(tools.runtime.env) as folder:
        files.write_json(os.path.join(folder, kustomizations.NAMES[0]), {"resources": [source]})
        return _build(folder, tools)


def _build(folder: str, tools: Tools) -> str:
    arguments = ["build", folder]
    if kustomizations.has_charts(folder):
        arguments += ["--enable-helm", f"--helm-command={tools.find('helm')}"]
    return tools.run("kustomize", arguments, "kustomize could not build it", "Try `kustomize build` on it.")
