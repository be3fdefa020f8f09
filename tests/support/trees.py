"""The trees in fixtures/differential.

In each file, `=== name` starts a tree with its root kustomization, and `## path` another of its files. A tree
gets the files in objects/ in each of its directories. The name of one that must fail ends in `(fails: REASON)`.
"""

import re
import shutil

from tests.support import FIXTURES

DIRECTORY = FIXTURES / "differential"


def load_trees(directory):
    return {
        f"{file.stem}: {name}": body
        for file in sorted(directory.glob("*.txt"))
        for name, body in re.findall(r"(?ms)^=== (.*?)\n(.*?)(?=^=== |\Z)", file.read_text())
    }


TREES = load_trees(DIRECTORY)


def get_difference_reason(name):
    return name.partition(" (fails: ")[2].removesuffix(")")


def parse_tree_files(body, first_path):
    return dict(re.findall(r"(?ms)^## (.*?)\n(.*?)(?=^## |\Z)", f"## {first_path}\n{body}"))


def unpack_tree(body, directory):
    for name, text in parse_tree_files(body, "kustomization.yaml").items():
        path = directory / name
        if not (path.parent / "app.yaml").exists():
            shutil.copytree(DIRECTORY / "objects", path.parent, dirs_exist_ok=True)
        path.write_text(text)
