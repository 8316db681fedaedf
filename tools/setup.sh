# shellcheck shell=bash
# Installs what the tests need outside the checkout, and puts it on PATH. Sourced from the repository's root.
export STEADYCI_DEV="${STEADYCI_DEV:-${XDG_CACHE_HOME:-$HOME/.cache}/steadyci-dev}"
export PATH="$STEADYCI_DEV/venv/bin:$STEADYCI_DEV/programs/bin:$PATH:$STEADYCI_DEV/podman/bin"
mkdir -p "$STEADYCI_DEV"

# once NAME FINGERPRINT COMMAND...: runs the command again only when the fingerprint has changed.
once() {
  local stamp="$STEADYCI_DEV/$1.done" fingerprint="$2"
  if [ "$(cat "$stamp" 2>/dev/null)" != "$fingerprint" ]; then
    echo "Installing $1 in $STEADYCI_DEV" >&2
    "${@:3}" && echo "$fingerprint" >"$stamp"
  fi
}

python_packages() {
  { [ -x "$STEADYCI_DEV/venv/bin/pip" ] || python3 -m venv "$STEADYCI_DEV/venv"; } &&
    pip install -qq 'pip>=25.1' &&
    pip install -qq --require-hashes --requirement scripts/requirements.txt &&
    pip install -qq --group dev
}

# The tests have no network, so the launcher and the install tests take their wheels from here.
wheels() {
  local version download=(pip download -qq --only-binary :all: --dest "$STEADYCI_DEV/wheels")
  "${download[@]}" --requirement scripts/requirements.txt && "${download[@]}" hatchling || return
  for version in 3.10 3.14; do
    "${download[@]}" --python-version "$version" --requirement scripts/requirements.txt &&
      "${download[@]}" --python-version "$version" hatchling tomli || return
  done
}

rattler() {
  pip install -qq --require-hashes --requirement "$rattler_lock" &&
    pip download -qq --only-binary :all: --dest "$STEADYCI_DEV/wheels" --requirement "$rattler_lock"
}

conda_folder() {
  rm -rf "${STEADYCI_DEV:?}/$1"
  python tools/conda_forge.py create "$STEADYCI_DEV/$1" "${@:2}"
}

# GitHub's own description of its API, against which the stand-in's replies are validated.
github_openapi() {
  local archive
  archive="$(npm pack --silent --pack-destination "$STEADYCI_DEV" "$1")" &&
    tar -xzf "$STEADYCI_DEV/$archive" -C "$STEADYCI_DEV" --strip-components 2 package/generated/api.github.com.json &&
    rm "$STEADYCI_DEV/$archive"
}

once python-packages "$(cat pyproject.toml scripts/requirements.txt | cksum)" python_packages
once wheels "$(cksum <scripts/requirements.txt)" wheels

rattler_lock=scripts/steadyci/kwok/cluster/rattler-requirements.txt
once rattler "$(cksum <"$rattler_lock")" rattler
read -ra pinned <<<"$(python tools/conda_forge.py pinned)"
programs=(act=0.2.87 actionlint=1.7.12 shellcheck openssh "${pinned[@]}")
once programs "${programs[*]}" conda_folder programs "${programs[@]}"
if [ "$(uname)" = Linux ]; then once podman 5.8.2 conda_folder podman podman=5.8.2; fi
once helm-3 3.19.0 conda_folder helm-3 kubernetes-helm=3.19.0
once cmake 4.1 conda_folder cmake cmake=4.1
once python-3.10 1 conda_folder python-3.10 python=3.10 pip
once python-3.14 1 conda_folder python-3.14 python=3.14 pip
once channel "${programs[*]}" python tools/conda_forge.py mirror "$STEADYCI_DEV/channel"

if command -v npm >/dev/null; then
  once github-openapi 24.0.0 github_openapi @octokit/openapi@24.0.0
fi
