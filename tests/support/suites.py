"""Small test suites for real test runners."""

import sys
from pathlib import Path

PYTEST = f"{sys.executable} -m pytest -p no:cacheprovider"


def write_pytest_suite(passing=0, failing=0, skipped=0, reason="no CUDA", folder="."):
    tests = [f"def test_passes_{number}(): pass" for number in range(passing)]
    tests += [f"def test_fails_{number}(): assert False" for number in range(failing)]
    tests += [f"def test_skips_{number}(): pytest.skip({reason!r})" for number in range(skipped)]
    Path(folder, "test_suite.py").write_text("\n".join(["import pytest", *tests, ""]))
