"""`diff OLD NEW`: pairing, noise and the summary."""

import copy
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import postrender
from postrender.yamltree.paths import parse_path
from tests.support import COMMAND, ROOT, create_config_map, generated, get_cli_error, run_cli, run_command, write_files
from tests.support.deployments import create_deployment, create_deployment_with_container


def diff_objects(old, new, **options):
    return postrender.diff(
        *(yaml.safe_dump_all(objects if isinstance(objects, list) else [objects]) for objects in (old, new)), **options
    )


def list_paths(report):
    return [field["path"] for change in report.changes for field in change["fields"]]


def create_crd(schema, *versions):
    spec = {"versions": [{"name": name, "schema": {"openAPIV3Schema": schema}} for name in versions or ["v1"]]}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "a"},
        "spec": spec,
    }


def create_role(*rules):
    return {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role",
        "metadata": {"name": "a"},
        "rules": list(rules),
    }


VARIABLE_A, VARIABLE_B = {"name": "A", "value": "a"}, {"name": "B", "value": "b"}


@pytest.mark.parametrize(
    ("old", "new", "expected_summary", "has_changes"),
    [
        (
            create_deployment(labels={"helm.sh/chart": "a-1"}),
            create_deployment(labels={"helm.sh/chart": "a-2"}),
            "1 version label",
            False,
        ),
        (
            create_deployment(annotations={"checksum/a": "1"}),
            create_deployment(annotations={"checksum/a": "2"}),
            "1 checksum",
            True,
        ),
        (create_crd({"a": 1, "b": 1}), create_crd({"a": 2, "b": 2}), "1 CRD schema", True),
        (
            create_deployment_with_container(env=[VARIABLE_A, VARIABLE_B]),
            create_deployment_with_container(env=[VARIABLE_B, VARIABLE_A]),
            "1 reordered list",
            True,
        ),
        (
            create_role({"verbs": ["get", "list"]}, {"verbs": ["watch"]}),
            create_role({"verbs": ["watch"]}, {"verbs": ["list", "get"]}),
            "reordered list",
            False,
        ),
        (create_deployment(), create_deployment(affinity=None), "1 empty field", False),
    ],
)
def test_noise_is_folded_unless_the_report_is_full(old, new, expected_summary, has_changes):
    report = diff_objects(old, new)
    assert (list_paths(report), report.has_changes) == ([], has_changes)
    assert expected_summary in report.to_text()
    assert bool(report.to_markdown()) == has_changes
    assert list_paths(diff_objects(old, new, full=True))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (create_deployment_with_container(args=["a", "b"]), create_deployment_with_container(args=["b", "a"])),
        (
            create_deployment_with_container(env=[VARIABLE_A, {**VARIABLE_B, "value": "$(A)"}]),
            create_deployment_with_container(env=[{**VARIABLE_B, "value": "$(A)"}, VARIABLE_A]),
        ),
        (
            create_deployment(initContainers=[VARIABLE_A, VARIABLE_B]),
            create_deployment(initContainers=[VARIABLE_B, VARIABLE_A]),
        ),
        (create_deployment(volumes=[{"name": "a"}]), create_deployment(volumes=[{"name": "a", "emptyDir": {}}])),
        (
            create_role({"verbs": ["get"], "resources": ["a"]}, {"verbs": ["*"], "resources": ["b"]}),
            create_role({"verbs": ["*"], "resources": ["a"]}, {"verbs": ["get"], "resources": ["b"]}),
        ),
        [
            {"apiVersion": "a.io/v1", "kind": "Route", "spec": {"ports": ports}}
            for ports in ([VARIABLE_A, VARIABLE_B], [VARIABLE_B, VARIABLE_A])
        ],
        [{"kind": "HelmRelease", "spec": {"values": values}} for values in ({}, {"a": None})],
    ],
)
def test_significant_change_that_resembles_noise_is_shown(old, new):
    assert list_paths(diff_objects(old, new))


def test_summary_lists_changed_and_removed_images():
    old = [
        create_deployment(),
        create_deployment("moved"),
        create_deployment("gone", containers=[{"name": "a", "image": "a.io/old:1"}]),
    ]
    new = [create_deployment("moved", containers=[{"name": "app", "image": "b.io/web:2"}]), create_deployment()]
    assert "Images:\n    a.io/old:1: removed\n    example.com/web:1 -> b.io/web:2\n" in diff_objects(old, new).to_text()


def test_summary_lists_workload_that_restarts_for_a_checksum():
    old, new = (create_deployment(annotations={"checksum/a": checksum}) for checksum in "12")
    assert "an order:\n    Deployment web\n" in diff_objects(old, new).to_text()


def test_reordered_list_items_are_paired_by_unique_key():
    def create_with_mounts(*mounts):
        return create_deployment_with_container(
            volumeMounts=[{"name": "data", "mountPath": path, "readOnly": flag} for path, flag in mounts]
        )

    report = diff_objects(
        create_with_mounts(("/a", True), ("/b", True)), create_with_mounts(("/b", False), ("/a", True))
    )
    assert list_paths(report) == ["spec.template.spec.containers[name=app].volumeMounts[mountPath=/b].readOnly"]


def test_generated_objects_are_paired_by_name_without_hash():
    report = postrender.diff(
        create_config_map("a-2456789bcd", k="1", same="1"), create_config_map("a-fghkmt2456", k="2", same="1")
    )
    assert sorted(list_paths(report)) == ["data.k", "metadata.name"]


def test_identical_change_in_several_objects_is_shown_once():
    text = diff_objects(
        [create_deployment(name) for name in "abc"], [create_deployment(name, hostNetwork=True) for name in "abc"]
    ).to_text()
    assert text.startswith(
        "~ Deployment a\n~ Deployment b\n~ Deployment c\n    + spec.template.spec.hostNetwork: true\n"
    )


@pytest.mark.parametrize("ignore", ["metadata.labels.team", 'metadata.labels["te*"]', "/metadata/labels", "*.labels"])
def test_path_that_matches_ignore_is_omitted(ignore):
    old, new = create_deployment(), create_deployment(labels={"team": "a"}, hostNetwork=True)
    assert list_paths(diff_objects(old, new, ignore=[ignore])) == ["spec.template.spec.hostNetwork"]


@pytest.fixture
def render_directory(tmp_path):
    return write_files(
        tmp_path,
        {
            "old/a.yaml": create_config_map(k="1"),
            "old/deep/b.json": json.dumps(create_deployment()),
            "new.yaml": create_config_map(k="2"),
        },
    )


def test_directory_against_stdin_exits_with_1_and_matches_the_library(render_directory):
    process = run_command(
        *COMMAND, "diff", "old", "-", "--exit-code", "-o", "json", stdin=create_config_map(k="2"), check=False
    )
    assert process.returncode == 1
    assert [(item["name"], item["change"]) for item in json.loads(process.stdout)] == [
        ("a", "changed"),
        ("web", "removed"),
    ]
    assert postrender.diff("old", render_directory / "new.yaml").changes == json.loads(process.stdout)


def test_directory_against_itself_has_no_changes(render_directory):
    assert run_cli("diff", "old", "old", "--exit-code") == "no changes\n"


@pytest.mark.parametrize(
    ("arguments", "status", "expected"),
    [
        ("old absent --exit-code", 3, "cannot read absent"),
        ("old", 2, "expected OLD NEW"),
        ("old old --var a=b", 2, "--var has no use"),
        ("--source=a=b", 2, "--source goes with --base"),
    ],
)
def test_invalid_arguments_give_an_error(arguments, status, expected, render_directory):
    assert expected in get_cli_error("diff", *arguments.split(), status=status)


def test_old_and_new_secret_values_are_redacted():
    def create_objects(password):
        secret = {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": f"s{len(password)}"},
            "stringData": {"k": password},
        }
        return [
            secret,
            {**secret, "metadata": {"name": "same"}},
            create_deployment_with_container(args=[f"--password={password}"], image=f"a.io/a:{password}"),
        ]

    report = diff_objects(create_objects("quince-jam"), create_objects("medlar-jelly"))
    for output in (report.to_text(), report.to_markdown(), json.dumps(report.changes)):
        assert "stringData" in output
        assert "quince" not in output
        assert "medlar" not in output


def list_leaf_paths(node, path=()):
    if isinstance(node, (dict, list)) and node:
        pairs = node.items() if isinstance(node, dict) else enumerate(node)
        return [leaf for key, child in pairs for leaf in list_leaf_paths(child, (*path, key))]
    return [path]


def shuffle_keys(rng, node):
    if isinstance(node, dict):
        return {key: shuffle_keys(rng, node[key]) for key in rng.sample(list(node), len(node))}
    return [shuffle_keys(rng, item) for item in node] if isinstance(node, list) else node


@given(st.randoms(use_true_random=True))
def test_full_report_of_random_edits_contains_every_change(rng):
    ids = rng.sample([(kind, name) for kind in (*generated.WORKLOADS, "Service", "ConfigMap") for name in "ab"], 3)
    old = json.loads(json.dumps([generated.generate_resource(rng, *resource_id) for resource_id in ids]))
    for item in old:
        item["metadata"].setdefault("labels", {})["helm.sh/chart"] = "a-1"
    new, markers, removed = copy.deepcopy(old), [], []
    for index in generated.sample_items(rng, range(len(new))):
        leaf_paths = [path for path in list_leaf_paths(new[index]) if len(path) > 1 and path != ("metadata", "name")]
        *parent_path, leaf_key = rng.choice(leaf_paths)
        parent = new[index]
        for segment in parent_path:
            parent = parent[segment]
        if isinstance(leaf_key, str) and leaf_key != "name" and rng.random() < 0.3:
            removed.append((ids[index], leaf_key))
            del parent[leaf_key]
        else:
            markers.append(f"mark-{index}")
            parent[f"{leaf_key}2" if isinstance(leaf_key, str) and rng.random() < 0.3 else leaf_key] = markers[-1]
    text = yaml.safe_dump_all(
        shuffle_keys(rng, rng.sample(new, len(new))),
        sort_keys=False,
        default_flow_style=rng.choice([None, False]),
        explicit_start=True,
    )
    report = postrender.diff(yaml.safe_dump_all(old), text, full=True)
    assert (report.to_text() == "no changes\n") == (report.changes == []) == (not report.has_changes) == (old == new)
    for marker in markers:
        assert marker in report.to_text()
    for resource_id, key in removed:
        (fields,) = (change["fields"] for change in report.changes if (change["kind"], change["name"]) == resource_id)
        assert any(key in parse_path(field["path"]) or key in json.dumps(field.get("old")) for field in fields)


def test_public_names_differ_from_subpackages_whose_import_would_replace_them():
    assert set(postrender.__all__).isdisjoint(path.stem for path in (ROOT / "postrender").iterdir())
