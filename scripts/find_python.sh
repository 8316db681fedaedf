# shellcheck shell=bash
# Each action sources this to set `python`. If that one is too old, steadyci/launcher.py finds a newer one.
python=${STEADYCI_PYTHON:-}
for name in python3 python3.{14,13,12,11,10}; do
  if [ -z "$python" ] && command -v "$name" >/dev/null; then
    python=$name
  fi
done
if ! command -v "$python" >/dev/null; then
  echo "::error::steadyci needs Python 3.10 or later, and found none. Install python3 on this runner or in" \
    "this container, or run actions/setup-python first. If STEADYCI_PYTHON is set, it must name one."
  exit 1
fi
