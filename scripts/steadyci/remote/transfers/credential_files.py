"""Knows the files that hold credentials, which go to a machine only if the user names them."""

import fnmatch
import os
import re
import shutil
import subprocess
from collections.abc import Mapping

from steadyci.core import processes, secrets

# Tools and login actions keep their credentials under these names. One that git tracks is no secret.
_NAMES = (
    *("gha-creds-*.json", "gha-kubeconfig-*", "kubeconfig", "*.kubeconfig", "*.tfstate", "*.tfstate.backup"),
    *(".env", ".env.*", "*.env", ".envrc", ".secrets", ".netrc", ".npmrc", ".pypirc", ".git-credentials"),
    *(".aws", ".azure", ".docker", ".gnupg", ".kube", ".ssh", ".brev", ".vault-token", ".pgpass"),
    *("id_rsa", "id_ecdsa", "id_ed25519"),
)
_ANY_NAME = re.compile("|".join(map(fnmatch.translate, _NAMES)))
_TEMPLATES = (".example", ".sample", ".template")
# These variables lead to credentials, although their names do not say so.
_FILE_VARIABLES = ("KUBECONFIG", "NETRC", "AWS_CONFIG_FILE", "NPM_CONFIG_USERCONFIG", "BOTO_CONFIG")
_FOLDER_VARIABLES = ("DOCKER_CONFIG", "CLOUDSDK_CONFIG", "AZURE_CONFIG_DIR", "GNUPGHOME")
_GIT_LIMIT = 60


class CredentialFiles:
    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._named_by_variables = set()
        for name, value in env.items():
            for path in value.split(os.pathsep):
                is_file = (name in _FILE_VARIABLES or secrets.mentions_secret(name)) and os.path.isfile(path)
                if is_file or (name in _FOLDER_VARIABLES and os.path.isdir(path)):
                    self._named_by_variables.add(os.path.realpath(path))

    def holds(self, path: str) -> bool:
        """`path` is absolute, and leads through no link."""
        if path in self._named_by_variables:
            return True
        return _has_known_name(os.path.basename(path)) and not _is_venv(path) and not self._is_tracked(path)

    def _is_tracked(self, path: str) -> bool:
        git = shutil.which("git", path=self._env.get("PATH"))
        if not git:
            return False
        folder, name = os.path.split(path)
        # In a job's container the checkout belongs to another user, and git would refuse to read it.
        command = [git, "-c", "safe.directory=*", "--literal-pathspecs", "-C", folder, "ls-files", "--", name]
        try:
            return bool(processes.run(command, self._env, _GIT_LIMIT).stdout)
        except subprocess.TimeoutExpired:
            return False


def _has_known_name(name: str) -> bool:
    return _ANY_NAME.match(name) is not None and not name.endswith(_TEMPLATES)


def _is_venv(path: str) -> bool:
    """Some people call their Python environment `.env`."""
    return os.path.isfile(os.path.join(path, "pyvenv.cfg"))
