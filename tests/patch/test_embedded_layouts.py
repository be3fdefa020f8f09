"""Property tests of edits to embedded text, checked by jsonpatch, PyYAML and ruamel.yaml."""

import json
import random

import jsonpatch
import pytest
import yaml

from postrender import PostrenderError
from postrender.core.limits import GrowthBudget
from postrender.manifest.secrets import SecretValues
from postrender.patch.json6902 import Operation
from postrender.yamltree.tree import from_python
from tests.patch.parsers import format_canonical_json, load_with_pyyaml, load_with_ruamel

VALUES = [1, None, True, "", "word", "a, b", "x: #y", "é😀", "no", "1\n2\n", "1\n2", " 1\n\n", [], {}, "it's"]
VALUES += [[1, ["a"], {"k": "1\n"}], {"k": {"j": ["v"]}, "text": "1\n2\n"}]
# Scalars whose unquoted form has a different type, or is invalid, in one version of YAML.
VERSION_DEPENDENT_VALUES = [
    *"0o17 017 089 1e3 1E+3 -.5 +.5 .5e3 1_000 0b1 0x_1 1:30 y on 2024-01-02 = << a:b :a ?a -a .inf".split(),
    1e-7,
    1e22,
    1.5,
]
SCALARS = ["1", "word", "'it''s'", '"q # no"', "~", "é😀", "$PORT", "!!str 1", "&unused v"]


class DocumentGenerator:
    """A generator of random YAML and JSON documents in varied formatting styles."""

    def __init__(self, rng):
        self.rng, self.choose, self.anchors = rng, rng.choice, []

    def generate_document(self):
        kind = self.choose(["block"] * 4 + ["flow", "json"])
        if kind == "json":
            text = json.dumps(
                {"a": self.choose(VALUES), "b": self.rng.sample(VALUES, 3)}, indent=self.choose([None, 2])
            )
        else:
            text = self.generate_block(self.choose([0, 0, 2]), 3) if kind == "block" else self.generate_flow(0, 2)
            text = self.choose(["", "", "# top\n", "---\n", "\ufeff"]) + text
        text += self.choose(["\n", "\n", "", "\n\n"] + ["\n   # end\n", "\n...\n"] * (kind != "json"))
        return text.replace("\n", self.choose(["\n", "\n", "\r\n"]))

    def generate_block(self, column, depth, is_list=False):
        indent, lines = " " * column, []
        is_list = is_list or self.rng.random() < 0.3
        for key in self.rng.sample("abcde", self.rng.randint(1, 3)):
            lines += self.choose([[]] * 5 + [[""], [indent + "# above"], ["# left", ""], [indent + "      # deep"]])
            head = "-" if is_list else self.choose([f"{key}:"] * 6 + [f'"{key}" :', f"? {key}\n{indent}:", "a:"])
            lines.append(indent + head + self.generate_value(column, depth, is_list))
            if self.anchors and not is_list and self.rng.random() < 0.2:
                lines.append(f"{indent}<<: *{self.choose(self.anchors)}")
        return "\n".join(lines)

    def generate_value(self, column, depth, in_list):
        comment, continuation = self.choose(["", "", "  # why: [x]", " "]), "\n" + " " * (column + 2)
        kind = self.choose(["scalar", "scalar", "text", "flow", "other"] + ["block"] * 2 * depth)
        if kind == "scalar":
            return " " + self.choose(SCALARS + [f"*{name}" for name in self.anchors]) + comment
        if kind == "text":
            return f" {self.choose(['|', '|-', '|+', '>', '|2'])}{comment}{continuation}one{continuation}# two"
        if kind == "flow":
            return " " + self.generate_flow(column + 1, 2) + comment
        if kind == "other":
            return self.choose([comment, f"{comment}{continuation}below", f" two{continuation}lines", " |"])
        indent_width = self.choose([2, 4] if in_list else [0, 2, 4])
        text = self.generate_block(column + indent_width, depth - 1, is_list=not indent_width)
        if (
            in_list
            and self.rng.random() < 0.7
            and text[: indent_width + column] == " " * (indent_width + column)
            and text[indent_width + column] in "abcde-"
        ):
            return text[column + 1 :]
        if self.rng.random() < 0.15 and text.lstrip()[0].isalpha():
            self.anchors.append(f"n{len(self.anchors)}")
            comment = f" &{self.anchors[-1]}{comment}"
        return f"{comment}\n{text}"

    def generate_flow(self, column, depth):
        line_break = "\n" + " " * (column + 1)
        items = [
            self.generate_flow(column + 2, depth - 1) if depth and self.rng.random() < 0.3 else self.choose(SCALARS)
            for _ in range(self.rng.randint(0, 3))
        ]
        brackets = self.choose(["[]", "{}"])
        if brackets == "{}":
            templates = self.choose([["{}: {}"], ['"{}": {}'], ["{}: {}", "{}: ", "{}"]])
            items = [self.choose(templates).format(key, item) for key, item in zip("abc", items, strict=False)]
        comma = self.choose([", ", " , ", "," + line_break, ", # c, d" + line_break, line_break + ", "])
        trailer = self.choose(["", " ", line_break, " # z" + line_break] + [" ," + line_break] * bool(items))
        return brackets[0] + self.choose(["", " ", line_break]) + comma.join(items) + trailer + brackets[1]


def generate_operation(rng, node):
    path = ""
    while True:
        keys = list(node) if isinstance(node, dict) else list(range(len(node)))
        if not keys or rng.random() < 0.15:
            new_key = f"new{len(keys)}" if isinstance(node, dict) else "-"
            return {"op": "add", "path": f"{path}/{new_key}", "value": rng.choice(VALUES)}
        key = rng.choice(keys)
        path, node = f"{path}/{key}", node[key]
        if not isinstance(node, (dict, list)) or rng.random() < 0.3:
            return {"op": rng.choice(["add", "replace", "remove"]), "path": path, "value": rng.choice(VALUES)}


def apply_random_edits(rng, text, edit_count):
    """Apply `edit_count` random edits to `text`, assert that each result is correct, and return the rejected edits."""
    expected, rejections = load_with_pyyaml(text), []
    for _ in range(edit_count):
        operation = generate_operation(rng, expected)
        embedded_operation = Operation(from_python({**operation, "path": "/file" + operation["path"]}))
        try:
            result = embedded_operation.apply({"file": text}, GrowthBudget(1 << 30, "edits"), SecretValues())["file"]
        except PostrenderError as error:
            rejections.append((str(error), text, operation))
            continue
        expected = jsonpatch.apply_patch(expected, json.loads(json.dumps([operation])))
        for load in (load_with_pyyaml, load_with_ruamel):
            assert format_canonical_json(load(result)) == format_canonical_json(expected), (load, text, operation)
        # Most edits reuse the syntax tree of the previous result; `str` forces the others to parse the text again.
        text = result if rng.random() < 0.7 else str(result)
    return rejections


def generate_valid_document(rng):
    while True:
        text = DocumentGenerator(rng).generate_document()
        try:
            load_with_pyyaml(text)
        except yaml.YAMLError:
            continue
        return text


@pytest.mark.parametrize("seed", range(4))
def test_random_edit_to_random_layout_is_correct_or_rejected(seed):
    rng = random.Random(seed)
    rejections = [
        rejection for _ in range(50) for rejection in apply_random_edits(rng, generate_valid_document(rng), 6)
    ]
    assert len(rejections) < 60


@pytest.mark.parametrize("value", VERSION_DEPENDENT_VALUES)
@pytest.mark.parametrize("text", ["a: x\n", "a: [x]\n", "{a: x}", '{"a": 1, $MORE}', '{"a": 1}'])
def test_add_version_dependent_scalar_has_same_value_in_both_yaml_versions(text, value):
    operation = {"op": "add", "path": "/a/-" if "[" in text else f"/{value}", "value": value}
    embedded_operation = Operation(from_python({**operation, "path": "/file" + operation["path"]}))
    result = embedded_operation.apply({"file": text}, GrowthBudget(1 << 30, "edits"), SecretValues())["file"]
    expected = format_canonical_json(jsonpatch.apply_patch(load_with_pyyaml(text), [operation]))
    assert format_canonical_json(load_with_pyyaml(result)) == expected
    assert format_canonical_json(load_with_ruamel(result)) == expected
