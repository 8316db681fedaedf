"""Small charts for the tests of variants."""

from pathlib import Path
from textwrap import dedent, indent

import yaml

METADATA = "apiVersion: v2\nname: web\nversion: 1.0.0\n"
_DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: example.invalid/web:1
"""


def deployment(container="", pod=""):
    """The lines of `container` continue its one container, and those of `pod` the pod's spec."""
    return _DEPLOYMENT + indent(dedent(container), " " * 10) + "\n" + indent(dedent(pod), " " * 6) + "\n"


def write_chart(values, folder="chart", **templates):
    """Each template is named after its argument."""
    Path(folder, "templates").mkdir(parents=True, exist_ok=True)
    Path(folder, "Chart.yaml").write_text(METADATA)
    Path(folder, "values.yaml").write_text(values if isinstance(values, str) else yaml.safe_dump(values))
    for name, text in templates.items():
        Path(folder, "templates", f"{name}.yaml").write_text(text)


def behind(switch, text):
    return f"{{{{- if .Values.{switch} }}}}\n{dedent(text).strip()}\n{{{{- end }}}}\n"
