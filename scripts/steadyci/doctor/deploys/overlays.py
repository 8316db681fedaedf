"""Finds the kustomizations that are deployed as they are."""

import os
import re
from collections.abc import Iterator

from steadyci.doctor import tree
from steadyci.doctor.deploys import deploy, wishes
from steadyci.doctor.deploys.deploy import FoundDeploy
from steadyci.kwok import kustomizations

_NAMESPACE = re.compile(r"""(?m)^namespace: *["']?([-a-z0-9]+)["']? *$""")


class Kustomizations:
    """All of a repository's. Paths are real ones."""

    def __init__(self, root: str) -> None:
        self.files: dict[str, str] = {}  # Each one's own file, by its folder.
        for folder, _, names in tree.walk(root):
            for name in set(names).intersection(kustomizations.NAMES):
                self.files[os.path.realpath(folder)] = os.path.join(folder, name)
        self.named = {folder: kustomizations.named_by(folder) - {folder} for folder in self.files}

    def tops(self) -> Iterator[str]:
        """Yield those that are no component, and that no other takes in."""
        taken_in = {path for paths in self.named.values() for path in paths}
        for folder, file in self.files.items():
            if folder not in taken_in and not re.search(r"(?m)^kind: *Component", tree.text_of(file)):
                yield folder


def find(known: Kustomizations, root: str) -> Iterator[FoundDeploy]:
    for folder in known.tops():
        written = tree.text_of(known.files[folder])
        text = "\n---\n".join(map(tree.text_of, sorted(known.named[folder])))
        wished = wishes.read(text, text)
        if not (wished.has_pods and re.search(r"(?m)^(resources|bases):", written)):
            continue
        if moved_to := _NAMESPACE.search(written):
            is_made = re.search(r"(?m)^kind: *Namespace", text)
            wished = wished._replace(namespaces=[] if is_made else wishes.not_built_in([moved_to[1]]))
        relative = os.path.relpath(folder, os.path.realpath(root))
        step = deploy.plan(wished, is_chart=False)
        yield FoundDeploy(known.files[folder], f"The overlay {relative}", {"manifests": relative}, [step])
