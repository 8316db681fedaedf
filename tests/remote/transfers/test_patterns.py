"""The machine leaves out exactly what the runner would, or a download would lose files in silence."""

import random
import subprocess
from pathlib import PurePosixPath

from steadyci.remote.transfers import patterns

NAMES = ("a", "b.c", "a+b", "[1]", "(x|y)", "^$", "a\\b", ".h", "{1}", "1")
GLOBS = ("*", "**", "*.c", "?", "[ab]", "[!a]", "[0-9]", "a*", "*]", "[", "[9-0]")


def test_find_excludes_the_paths_that_a_pattern_covers(tmp_path):
    rng = random.Random(1)
    paths = {".", *(f"./{first}" for first in NAMES), *(f"./{a}/{b}" for a in NAMES for b in NAMES)}
    for path in paths:
        (tmp_path / path).mkdir(parents=True, exist_ok=True)
    sizes = set()
    for _ in range(150):
        pattern = "/".join(rng.choices(NAMES + GLOBS, k=rng.randint(1, 3)))
        find = ["find", ".", "-regextype", "posix-extended", "-regex", patterns.as_regex([pattern])]
        found = subprocess.run(find, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
        parts = PurePosixPath(pattern).parts
        covered = {path for path in paths if patterns.covers(parts, PurePosixPath(path).parts)}
        assert set(found.splitlines()) == covered, pattern
        sizes.add(len(covered))
    assert len(sizes) > 5
