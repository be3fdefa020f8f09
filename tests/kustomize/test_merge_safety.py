"""Merge patches in the filter: the deletion of an absent item, and a custom resource's list with no merge key."""

import json

import pytest

import postrender
from tests.support import get_render_error, load_objects, write_files


def create_pod(name, *variables):
    container = {"name": "app", "image": "app", "env": [{"name": variable, "value": "1"} for variable in variables]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {"containers": [container]}}


def create_custom_resource(spec, api_version="example.org/v1", kind="Database"):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "db"}, "spec": spec}


def format_stream(*objects):
    return "".join(f"---\n{json.dumps(item)}\n" for item in objects)


def create_deletion(name):
    return {"env": [{"name": name, "$patch": "delete"}]}


def create_patch(spec, target=None, **fields):
    return {"patches": [{"target": target or {"name": ".*"}, "patch": {"spec": spec}, **fields}]}


def create_deleting_patch(name, **fields):
    return create_patch({"containers": [{"name": "app", **create_deletion(name)}]}, **fields)


def create_deleting_pods_entry(name, **fields):
    return {"pods": [{"containers": [{"merge": create_deletion(name)}], **fields}]}


def render_specs(manifests, config, **options):
    return [item["spec"] for item in load_objects(postrender.render(manifests, config, **options))]


def build_specs(directory, manifests, config):
    write_files(
        directory, {"all.yaml": manifests, "kustomization.yaml": json.dumps({"resources": ["all.yaml"], **config})}
    )
    return [item["spec"] for item in load_objects(postrender.build(directory))]


PODS = format_stream(create_pod("a", "DEBUG", "TZ"), create_pod("b", "TZ"))
POD_SPECS = [item["spec"] for item in load_objects(PODS)]
ALL_PODS = {"kind": "Pod"}
POOLS = [{"name": "hot", "count": 1}, {"name": "cold", "count": 2}]
DATABASE = format_stream(create_custom_resource({"pools": POOLS}))
NEW_POOL = {"name": "warm", "count": 3}


@pytest.mark.parametrize(
    "config", [create_deleting_patch("DEBGU"), create_deleting_pods_entry("DEBGU", target=ALL_PODS)]
)
def test_deletion_of_absent_item_is_unmatched(config):
    message = get_render_error(PODS, config)
    assert "1 entry matches nothing" in message
    assert "`$patch: delete` matches no item" in message
    assert "did you mean 'DEBUG'?" in message


@pytest.mark.parametrize(
    "config", [create_deleting_patch("DEBUG"), create_deleting_pods_entry("DEBUG", target=ALL_PODS)]
)
def test_deletion_of_item_in_one_selected_object_passes(config):
    assert render_specs(PODS, config) == [POD_SPECS[1]] * 2


@pytest.mark.parametrize(
    "config",
    [
        create_deleting_patch("ABSENT", optional=True),
        create_deleting_pods_entry("ABSENT", target=ALL_PODS, optional=True),
        create_deleting_pods_entry("ABSENT"),
    ],
    ids=["optional patch", "optional pods", "pods without target"],
)
def test_optional_deletion_of_absent_item_passes(config):
    assert render_specs(PODS, config) == POD_SPECS


def test_deletion_of_absent_item_passes_with_allow_unmatched():
    assert render_specs(PODS, create_deleting_patch("ABSENT"), allow_unmatched=True) == POD_SPECS


def test_deletion_of_absent_volume_in_pods_entry_is_unmatched():
    config = {"pods": [{"target": ALL_PODS, "merge": {"volumes": [{"name": "data", "$patch": "delete"}]}}]}
    assert "matches no item 'data'" in get_render_error(PODS, config)


def test_deletion_of_absent_item_beside_matching_deletion_is_unmatched():
    variables = [*create_deletion("TZ")["env"], *create_deletion("ABSENT")["env"]]
    message = get_render_error(PODS, create_patch({"containers": [{"name": "app", "env": variables}]}))
    assert "1 entry matches nothing" in message
    assert "ABSENT" in message


@pytest.mark.parametrize("config", [create_deleting_patch("X"), create_deleting_pods_entry("X", target=ALL_PODS)])
def test_deletion_of_absent_item_passes_in_build(config, tmp_path):
    assert build_specs(tmp_path, PODS, config) == POD_SPECS


@pytest.mark.parametrize("api_version", ["example.org/v1", "gateway.networking.k8s.io/v1"])
def test_patch_that_drops_named_items_is_rejected(api_version):
    manifests = format_stream(create_custom_resource({"pools": POOLS}, api_version))
    message = get_render_error(manifests, create_patch({"pools": [NEW_POOL]}))
    assert "Database db: at /spec/pools:" in message
    assert "would drop hot, cold" in message
    assert "`- $patch: merge`" in message
    assert "`- $patch: replace`" in message


def test_patch_that_drops_nested_named_item_is_rejected():
    manifests = format_stream(create_custom_resource({"groups": [{"name": "a", "pools": POOLS}]}))
    config = create_patch({"groups": [{"name": "a", "pools": POOLS[:1]}]})
    assert "would drop a/pools/cold;" in get_render_error(manifests, config)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"pools": [{"$patch": "merge"}, NEW_POOL]}, [NEW_POOL, *POOLS]),
        ({"pools": [{"$patch": "replace"}, NEW_POOL]}, [NEW_POOL]),
        ({"pools": [{"$patch": "replace"}]}, []),
        ({"$patch": "replace", "pools": [NEW_POOL]}, [NEW_POOL]),
        ({"pools": [{"name": "hot", "$patch": "delete"}]}, POOLS[1:]),
        ({"pools": [*POOLS, NEW_POOL]}, [*POOLS, NEW_POOL]),
        ({"pools": None}, None),
    ],
)
def test_patch_with_explicit_outcome_passes(spec, expected):
    assert render_specs(DATABASE, create_patch(spec))[0].get("pools") == expected


def test_list_without_named_items_is_replaced():
    manifests = format_stream(create_custom_resource({"hosts": ["a"], "rules": [{"path": "/a"}]}))
    spec = {"hosts": ["b"], "rules": [{"path": "/b"}]}
    assert render_specs(manifests, create_patch(spec)) == [spec]


def test_atomic_list_of_built_in_kind_is_replaced():
    pod = create_pod("a")
    pod["spec"]["dnsConfig"] = {"options": [{"name": "ndots"}]}
    dns_config = {"options": [{"name": "edns0"}]}
    assert render_specs(format_stream(pod), create_patch({"dnsConfig": dns_config}))[0]["dnsConfig"] == dns_config


def test_named_items_are_replaced_in_build(tmp_path):
    assert build_specs(tmp_path, DATABASE, create_patch({"pools": [NEW_POOL]})) == [{"pools": [NEW_POOL]}]


@pytest.mark.parametrize(
    ("items", "expected"), [([NEW_POOL], [NEW_POOL]), ([{"name": "absent", "$patch": "delete"}], None)]
)
def test_flux_dialect_accepts_patch(items, expected):
    patch = json.dumps(create_custom_resource({"pools": items}))
    release = {
        "apiVersion": "helm.toolkit.fluxcd.io/v2",
        "kind": "HelmRelease",
        "metadata": {"name": "db"},
        "spec": {"postRenderers": [{"kustomize": {"patches": [{"patch": patch}]}}]},
    }
    assert render_specs(DATABASE, release)[0]["pools"] == (expected or items)


def test_containers_of_known_operator_merge_by_name():
    proxy = {"name": "proxy", "image": "proxy", "env": [{"name": "A", "value": "1"}]}
    manifests = format_stream(create_custom_resource({"containers": [proxy]}, "monitoring.coreos.com/v1", "Prometheus"))
    variable = {"name": "B", "value": "2"}
    config = create_patch({"containers": [{"name": "proxy", "env": [variable]}, {"name": "config-reloader"}]})
    assert render_specs(manifests, config)[0]["containers"] == [
        proxy | {"env": [variable, *proxy["env"]]},
        {"name": "config-reloader"},
    ]
