"""Fixture and generated repositories, built by postrender and by the real `flux`."""

import json
import tempfile
from base64 import b64encode
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import postrender
from tests.support import FIXTURES, generated
from tests.support.repositories import (
    build_with_flux,
    create_flux_kustomization,
    create_working_tree,
    index_by_identity,
)
from tests.support.trees import get_difference_reason, load_trees, parse_tree_files

TREES = load_trees(FIXTURES / "flux")
RANDOM_GENERATORS = st.randoms(use_true_random=True)
EXAMPLE_COUNT = settings.default.max_examples // 4
VARIABLE_VALUES = [
    *("8080", "false", "yes", "1.10", "0644", "", "[a, b]", "{a: 1}", '"1.10"'),
    *("a b", "a.b/c", "null", "a #b", "a: b", "'"),
]
TEXT_FRAGMENTS = [
    *("${A}", "${B}", "${C:=4}", '${C:="4"}', "${C:=}", "$$", "${A/./$$}", "${A%[a-z]}", "${A#[!x]}", "${A#[^x]}"),
    *("${B^^}", "x", "*.", ": ", " ", "\n", "x\t", "-", '"', "\\", "#", "${#A}"),
]
pytestmark = pytest.mark.filterwarnings("ignore::postrender.PostrenderWarning")


def build_with_postrender(repository):
    return index_by_identity(postrender.template(repository / "entry", no_charts=True, no_validate=True).to_yaml())


def compare_with_flux(files):
    """Assert that postrender builds `files` as Flux does, and return True. Return False if Flux rejects `files`."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        repository = create_working_tree(Path(temporary_directory), files)
        if (expected := build_with_flux(repository)) is not None:
            assert build_with_postrender(repository) == expected
    return expected is not None


def get_build_error(files):
    with tempfile.TemporaryDirectory() as temporary_directory, pytest.raises(postrender.PostrenderError) as raised:
        build_with_postrender(create_working_tree(Path(temporary_directory), files))
    return str(raised.value)


def load_fixture_repository(name):
    files = parse_tree_files(TREES[name], "spec")
    spec = yaml.safe_load(files.pop("spec")) or {}
    return {**files, "entry/app.yaml": create_flux_kustomization("app", **{"path": "./app", **spec})}


def encode_secret_data(node):
    """Return `node` with each Secret's `data` in base64, which `flux build` requires."""
    if isinstance(node, list):
        return [encode_secret_data(item) for item in node]
    if not isinstance(node, dict):
        return node
    if "patch" in node:
        return {**node, "patch": json.dumps(encode_secret_data(json.loads(node["patch"])))}
    if node.get("kind") == "Secret" and "data" in node:
        data = {key: value and b64encode(value.encode()).decode() for key, value in node["data"].items()}
        return {**node, "data": data}
    return {key: encode_secret_data(value) for key, value in node.items()}


def generate_repository(rng):
    files = {f"app/{name}": content for name, content in generated.generate_kustomization_tree(rng).items()}
    ids = [(item["kind"], item["metadata"]["name"]) for item in files.values() if "kind" in item]
    transformers = generated.generate_transformers(rng, ids, "flux")
    spec = {key: transformers[key] for key in ("namePrefix", "nameSuffix", "patches") if key in transformers}
    spec |= generated.generate_fields(
        rng, targetNamespace=lambda: "three", commonMetadata=lambda: {"labels": {"app": "z"}}
    )
    entry = create_flux_kustomization("app", "./app", **encode_secret_data(spec))
    return {**encode_secret_data(files), "entry/app.yaml": entry}


@pytest.mark.parametrize("name", [name for name in TREES if not get_difference_reason(name)])
def test_build_valid_fixture_matches_flux(name):
    assert compare_with_flux(load_fixture_repository(name))


@pytest.mark.parametrize("name", [name for name in TREES if get_difference_reason(name)])
def test_build_invalid_fixture_fails_as_in_flux(name):
    files = load_fixture_repository(name)
    assert not compare_with_flux(files)
    assert get_difference_reason(name) in get_build_error(files)


def test_build_generated_trees_match_flux():
    """Flux rejects some generated trees. postrender must reject those too, and they must be the minority."""
    was_compared = []

    @given(RANDOM_GENERATORS)
    @settings(max_examples=EXAMPLE_COUNT)
    def compare_generated_tree(rng):
        files = generate_repository(rng)
        was_compared.append(compare_with_flux(files))
        assert was_compared[-1] or get_build_error(files)

    compare_generated_tree()
    assert sum(was_compared) > len(was_compared) / 2


@given(RANDOM_GENERATORS)
@settings(max_examples=EXAMPLE_COUNT)
def test_build_generated_merges_match_flux(rng):
    """Cover the merge's edge cases: duplicate items, ports with no protocol, nulls, quotes and directives."""

    def generate_ports(is_patch):
        optional_fields = {"protocol": lambda: rng.choice(["TCP", "UDP"]), "name": lambda: rng.choice("ab")}
        numbers = generated.sample_items(rng, [1, 2, 3]) if is_patch else rng.choices([1, 2, 3], k=rng.randint(0, 3))
        ports = [{"containerPort": number, **generated.generate_fields(rng, **optional_fields)} for number in numbers]
        return [{**port, "$patch": "delete"} if is_patch and rng.random() < 0.15 else port for port in ports]

    def generate_mapping(is_patch, depth=0):
        scalars = [None, "EMPTY", 1, "1", "text", "QUOTED", True]
        mapping = {key: rng.choice(scalars) for key in generated.sample_items(rng, list("abc"))}
        if is_patch and rng.random() < 0.2:
            mapping["$patch"] = rng.choice(["replace", "delete", "merge"])
        if depth < 2 and rng.random() < 0.6:
            mapping["d"] = generate_mapping(is_patch, depth + 1)
        return mapping

    def generate_manifest(api_version, kind, is_patch):
        env = [{"name": rng.choice("abc"), "value": rng.choice("xyz")} for _ in range(rng.randint(0, 4))]
        container_fields = generated.generate_fields(
            rng, env=lambda: env, ports=lambda: generate_ports(is_patch), more=lambda: generate_mapping(is_patch)
        )
        labels = generated.generate_fields(
            rng, labels=lambda: {rng.choice("ab"): rng.choice(["x", None if is_patch else "y"])}
        )
        root = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "a", **labels}}
        pod_spec = {"containers": [{"name": "app", **container_fields}]}
        spec = {"template": {"spec": pod_spec}, "extra": generate_mapping(is_patch)}
        return yaml.safe_dump({**root, "spec": spec}).replace(" EMPTY", "").replace("QUOTED", '"quoted"')

    def generate_patch_entry(api_version, kind):
        if rng.random() < 0.2:
            return {"patch": json.dumps([{"op": "add", "path": "/seen", "value": 1}]), "target": {"kind": kind}}
        patch = generate_manifest(api_version, kind, is_patch=True)
        return {"patch": patch, **generated.generate_fields(rng, target=lambda: {"kind": kind})}

    files = {}
    for index in range(8):
        api_version, kind = rng.choice([("apps/v1", "Deployment")] * 3 + [("example.com/v1", "Widget")])
        files[f"{index}/a.yaml"] = generate_manifest(api_version, kind, is_patch=False)
        patches = [generate_patch_entry(api_version, kind) for _ in range(rng.randint(1, 2))]
        files[f"entry/{index}.yaml"] = create_flux_kustomization(
            f"k{index}", f"./{index}", patches=patches, targetNamespace=f"n{index}"
        )
    assert compare_with_flux(files)


@given(RANDOM_GENERATORS)
@settings(max_examples=EXAMPLE_COUNT)
def test_build_generated_substitutions_match_flux(rng):
    """Give Flux the strings that postrender accepts in one build, and the first rejected string in another."""
    variables = {name: rng.choice(VARIABLE_VALUES) for name in "AB"}
    texts = ["".join(rng.choices(TEXT_FRAGMENTS, k=rng.randint(1, 3))) for _ in range(12)]
    config = create_flux_kustomization("app", "./app", postBuild={"substitute": variables})

    def create_widget(spec):
        return json.dumps({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": spec})

    def is_accepted(spec):
        try:
            return bool(postrender.render(create_widget(spec), config))
        except postrender.PostrenderError:
            return False

    specs = [rng.choice([{"value": text}, {"list": [text]}]) for text in texts]
    assert compare_with_flux({"entry/app.yaml": config, "app/a.yaml": create_widget(list(filter(is_accepted, specs)))})
    for spec in [spec for spec in specs if not is_accepted(spec)][:1]:
        assert not compare_with_flux({"entry/app.yaml": config, "app/a.yaml": create_widget([spec])})
