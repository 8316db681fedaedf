"""Each example workflow gives no finding, once the files that it names exist."""

import re
import shutil

import pytest
import yaml

from tests.support import ROOT

EXAMPLES = {path.name: path.read_text() for path in ROOT.glob("examples/workflows/*.yml")}
# The example that shows the first of these sends the reader to the second.
COMPANIONS = {"brev-provision|keep-on-failure": "brev-sweep.yml", "runner-select": "runner-watch.yml"}


@pytest.mark.parametrize("name", sorted(EXAMPLES))
def test_a_workflow_that_we_show_gives_no_finding(workspace, name):
    shutil.copytree(ROOT / "examples/catalogue", workspace.root, dirs_exist_ok=True)
    (workspace.root / "recipes/overlays/b200-gke-training.yaml").unlink()
    workspace.write(".github/runner-routes.yml", (ROOT / "examples/runner-routes.yml").read_text())
    files = {name: EXAMPLES[name]}
    files |= {other: EXAMPLES[other] for word, other in COMPANIONS.items() if re.search(word, EXAMPLES[name])}
    for text in list(files.values()):
        titles = re.search(r"workflows: (\[.*?\])", text)
        listed = re.findall(r"[\w-]+\.yml", " ".join(re.findall(r"workflows: [^\[\n]*?(?=, \w+:|\n)", text)))
        for number, each in enumerate(listed):
            title = yaml.safe_load(titles[1])[number] if titles else each
            files.setdefault(each, f"name: {title}\non: push\njobs: {{test: {{steps: [{{run: make}}]}}}}")
    for each, text in files.items():
        workspace.write(each, text)
    workspace.expect(None)
