"""A config with enough targets to be indexed selects the same objects as one without an index."""

import json
import random

import pytest

from postrender.core.errors import ConfigError
from postrender.kustomize.target_index import TargetIndex
from postrender.manifest.resource import Resource
from postrender.match.selector import Selector
from tests.support import load_objects, render_text

UNMATCHED = [{"target": {"labelSelector": f"a={index}"}, "optional": True, "patch": []} for index in range(40)]
ROOT = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "web", "labels": {"tier": "old"}}}
MARK = [{"op": "add", "path": "/data", "value": {"is_selected": "yes"}}]


@pytest.mark.parametrize(
    ("path", "target"), [("/metadata/labels/tier", {"labelSelector": "tier=new"}), ("/metadata/name", {"name": "ne.*"})]
)
def test_target_selects_value_from_earlier_entry(path, target):
    change = {"target": {"kind": "ConfigMap"}, "patch": [{"op": "replace", "path": path, "value": "new"}]}
    config = {"patches": [*UNMATCHED, change, {"target": target, "patch": MARK}]}
    assert load_objects(render_text(json.dumps(ROOT), config))[0]["data"] == {"is_selected": "yes"}


def test_target_omits_deleted_object():
    deletion = {"target": {"name": "web"}, "patch": {"$patch": "delete"}}
    config = {"patches": [*UNMATCHED, deletion, {"target": {"labelSelector": "tier"}, "patch": MARK}]}
    manifests = f"{json.dumps(ROOT)}\n---\n{json.dumps(ROOT).replace('web', 'api')}\n"
    assert [item["metadata"]["name"] for item in load_objects(render_text(manifests, config))] == ["api"]


def test_candidates_include_every_match_of_random_targets():
    generator = random.Random(1)
    names = ["", "a", "b", "ab", "ba", "aa", "abb", "aba", "a.b", "bab"]
    resources = [
        Resource({"kind": "A", "metadata": {"name": name, "labels": dict.fromkeys(name[:2], name[2:])}})
        for name in names
    ]
    index, narrowed_count = TargetIndex(resources), 0
    tokens = [*"aaabbb.*?+|()^$", "[ab]", "[(]", "[)]", "{0}", "{2}", r"\.", r"\(", "(?i)", "(a|b)", "A"]
    requirements = ["a", "!a", "a=", "a=b", "b!=a", "a in (a,b)", "b notin (b)", "a>1"]
    for _ in range(3000):
        target = {"name": "".join(generator.choices(tokens, k=generator.randint(0, 5)))}
        target["labelSelector"] = ",".join(generator.choices(requirements, k=generator.choice((0, 0, 1, 2))))
        try:
            selector = Selector(target)
        except ConfigError:
            continue
        if (candidates := index.find_candidates(target)) is not None:
            narrowed_count += 1
            assert set(filter(selector.matches, resources)) <= candidates, target
    assert narrowed_count > 500
