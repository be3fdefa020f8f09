"""Consecutive operations on one string give the same result as when they are applied one at a time."""

import base64
import json

import pytest

from postrender.core.errors import PostrenderError
from postrender.core.limits import MAX_BUILD_GROWTH, GrowthBudget
from postrender.manifest.secrets import SecretValues
from postrender.patch.json6902 import Operation, parse_operations
from postrender.patch.string_batches import apply_operations

INNER = "a: 1  # Why.\nb: [x, y]\nc: old text\n"
OUTER = "other: 1\ninner: |\n" + "".join(f"  {line}\n" for line in INNER.splitlines())
LOCATIONS = {
    "yaml": ({"kind": "ConfigMap", "data": {"file": OUTER}}, "/data/file/inner"),
    "json": ({"kind": "ConfigMap", "data": {"file": json.dumps({"inner": INNER})}}, "/data/file/inner"),
    "secret": ({"kind": "Secret", "data": {"file": base64.b64encode(OUTER.encode()).decode()}}, "/data/file/inner"),
    "filter": ({"kind": "Pod", "env": [{"name": "A"}, {"name": "B", "value": OUTER}]}, "/env/[name=B]/value/inner"),
}
EDITS = [
    {"op": "replace", "path": "/a", "value": 2},
    {"op": "add", "path": "/b/-", "value": "z"},
    {"op": "test", "path": "/a", "value": 2},
    {"op": "replaceText", "path": "", "pattern": "old", "value": "new"},
    {"op": "remove", "path": "/b/0"},
    {"op": "appendText", "path": "/c", "separator": ",", "value": "more"},
]


def create_operations(prefix, edits):
    return parse_operations([edit | {"path": prefix + edit["path"]} for edit in edits])


def apply_together(operations, root, optional=False):
    return apply_operations(operations, root, GrowthBudget(MAX_BUILD_GROWTH, "patches"), SecretValues(), optional)


def apply_separately(operations, root):
    for operation in operations:
        root = apply_together([operation], root)
    return root


@pytest.mark.parametrize("location", LOCATIONS)
def test_batch_gives_the_result_of_separate_operations(location):
    root, prefix = LOCATIONS[location]
    operations = create_operations(prefix, EDITS)
    assert apply_together(operations, root) == apply_separately(operations, root) != root


@pytest.mark.parametrize("location", LOCATIONS)
@pytest.mark.parametrize(
    "edit",
    [{"op": "remove", "path": "/absent"}, {"op": "replaceText", "path": "", "pattern": "absent", "value": ""}],
    ids=["missing key", "unmatched pattern"],
)
def test_batch_raises_the_error_of_its_failing_operation(location, edit):
    root, prefix = LOCATIONS[location]
    operations = create_operations(prefix, [*EDITS, edit])
    with pytest.raises(PostrenderError) as expected:
        apply_separately(operations, root)
    with pytest.raises(type(expected.value)) as actual:
        apply_together(operations, root)
    assert str(actual.value) == str(expected.value)


def test_number_of_writes_does_not_depend_on_the_number_of_operations(monkeypatch):
    paths, write_string = [], Operation.write_string

    def record_write(operation, root, segments, text):
        paths.append(segments[-1])
        return write_string(operation, root, segments, text)

    monkeypatch.setattr(Operation, "write_string", record_write)
    root, prefix = LOCATIONS["yaml"]
    apply_together(create_operations(prefix, [EDITS[0] | {"value": value} for value in range(20)]), root)
    assert paths == ["inner", "file"]


def test_filter_on_the_edited_string_is_evaluated_for_each_operation():
    edit = {"op": "replaceText", "path": "", "pattern": "a", "value": "b"}
    operations = create_operations("/args/[=a*]", [edit, edit | {"pattern": "b", "value": "c"}])
    assert apply_together(operations, {"args": ["a"]}, optional=True) == {"args": ["b"]}
