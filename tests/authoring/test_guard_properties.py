"""Properties of `guard` on seeded random patches."""

import contextlib
import copy
import random

import jsonpatch
import pytest
import yaml

import postrender

WORDS = ["-v", "--port", "80", "--a=1", "--a=2", "--b=1", "run", "*", "a b]", "${X}", "a/b~c", "", 7]


def create_item(generator):
    if generator.random() < 0.5:
        return generator.choice(WORDS)
    key = generator.choice(["name", "action", "resources"])
    value = generator.sample("abc", generator.randint(1, 2)) if key == "resources" else generator.choice("abc")
    return {key: value, "args": generator.choices(WORDS, k=generator.randint(1, 3))}


def create_objects(generator):
    return [
        {"apiVersion": "v1", "kind": "Thing", "metadata": {"name": name}}
        | {"items": [create_item(generator) for _ in range(generator.randint(2, 5))]}
        for name in "ab"[: generator.randint(1, 2)]
    ]


def create_operations(generator, objects):
    """Return operations that are valid for all `objects`."""
    operations = []
    for _ in range(12):
        path, source = (
            f"/items/{generator.randint(0, 4)}"
            + generator.choice(["", "", f"/args/{generator.randint(0, 2)}", "/args"])
            for _ in range(2)
        )
        op = generator.choice(["add", "remove", "replace", "move", "copy"])
        operation = {"op": op, "path": path} | ({"from": source} if op in ("move", "copy") else {"value": ["new"]})
        if len(operations) < 3 and all(is_valid(item, [*operations, operation]) for item in objects):
            operations.append(operation)
    return operations


def is_valid(resource, operations):
    try:
        jsonpatch.apply_patch(resource, copy.deepcopy(operations))
        postrender.render(yaml.safe_dump(resource), create_config(operations), no_validate=True)
    except jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError, postrender.PostrenderError:
        return False
    return True


def create_config(*patches):
    return {"patches": [{"target": {"kind": "Thing"}, "patch": patch} for patch in patches]}


@pytest.mark.parametrize("seed", range(60))
def test_guard_preserves_the_result_and_is_idempotent(tmp_path, seed):
    generator = random.Random(seed)
    objects = create_objects(generator)
    config = create_config(create_operations(generator, objects), *[{"items": ["merged"]}] * (seed % 4 == 0))
    config |= {"substitute": {"Y": "y"}} if seed % 3 == 0 else {}
    manifests, config_file = yaml.safe_dump_all(objects), tmp_path / "postrender.yaml"
    config_file.write_text(yaml.safe_dump(config, default_flow_style=generator.choice([True, False, None])))
    options = {"no_validate": True, "allow_unset": True}
    expected = postrender.render(manifests, config_file, **options)
    assert postrender.guard(manifests, config_file, write=True, **options).unguarded == []
    assert postrender.render(manifests, config_file, **options) == expected
    assert postrender.guard(manifests, config_file, **options).diff == ""


@pytest.mark.parametrize("seed", range(60))
def test_guarded_patch_ignores_an_added_item_or_fails(tmp_path, seed):
    generator = random.Random(seed)
    objects, config_file = create_objects(generator), tmp_path / "postrender.yaml"
    config_file.write_text(yaml.safe_dump(create_config(create_operations(generator, objects))))
    options = {"no_validate": True, "allow_unset": True}
    postrender.guard(yaml.safe_dump_all(objects), config_file, write=True, **options)

    def render_items():
        """Return the items of each object other than the added one, and the number of those added."""
        results = yaml.safe_load_all(postrender.render(yaml.safe_dump_all(objects), config_file, **options))
        lists = [resource["items"] for resource in results]
        return [[item for item in items if item != "added"] for items in lists], str(lists).count("added")

    expected, _ = render_items()
    items = generator.choice(objects)["items"]
    items.insert(generator.randint(0, len(items)), "added")
    with contextlib.suppress(postrender.PostrenderError):
        assert render_items() == (expected, 1)
