"""Validation of a config's changes and of any set of resources, compared with a real API server."""

import json

import pytest

import postrender
from postrender.checks.validation import validate_resources
from postrender.core.origin import Origin
from postrender.manifest.stream import parse_stream
from scripts import compare_checks, generate_kinds
from tests.support import (
    COMMAND,
    FIXTURES,
    commit_files,
    get_cli_error,
    get_render_error,
    load_objects,
    render_text,
    run_cli,
    run_command,
    write_files,
)

VALID_MANIFESTS = (FIXTURES / "valid.yaml").read_text()
POD = "spec.template.spec"
APP = f"{POD}.containers[name=app]"
INVALID_CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, namespace: shop}\nimmutable: 1\n"


def parse_resources(manifests):
    return parse_stream(manifests, "all.yaml").resources


def format_empty_object(kind, api_version="v1"):
    return f"---\n{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: web}}}}\n"


def create_patch(op, path, value=None, kind="Deployment"):
    return {"target": {"kind": kind}, "patch": [{"op": op, "path": path, "value": value}]}


def get_violation_lines(*entries, manifests=VALID_MANIFESTS, **options):
    return get_render_error(manifests, {"patches": list(entries)}, **options).splitlines()[:-1]


INVALID_CHANGES = [
    (create_patch("add", f"{POD}.tolerationz", []), f"{POD}.tolerationz: unknown field; did you mean 'tolerations'?"),
    (create_patch("add", "spec.nodeSelector", {}), f"unknown field; it belongs at {POD}.nodeSelector"),
    (create_patch("add", f"{APP}.tolerations", []), f"unknown field; it belongs at {POD}.tolerations"),
    (create_patch("add", "spec.replicas", "3"), "spec.replicas: must be an integer, not a string; take off the quotes"),
    (
        create_patch("add", f"{APP}.env[0].value", 1),
        "env[name=MODE].value: must be a string, not a number; put it in quotes",
    ),
    (create_patch("add", f"{POD}.tolerations", {"key": "a"}), "must be a list, not a mapping"),
    (
        create_patch("add", f"{APP}.imagePullPolicy", "always"),
        "must be one of Always, IfNotPresent, Never; did you mean 'Always'?",
    ),
    (create_patch("remove", f"{APP}.volumeMounts[0].mountPath"), "the required field 'mountPath' is missing"),
    (create_patch("add", f"{APP}.env[-]", {"name": "MODE"}), f"{APP}.env: two items have the name 'MODE'"),
    (
        create_patch("add", f"{APP}.ports[-]", {"containerPort": 8080, "protocol": "TCP"}),
        "two items have the containerPort '8080'",
    ),
    (create_patch("add", f"{APP}.resources.limits.memory", "1GB"), "memory: is not a quantity"),
    (create_patch("add", f"{APP}.resources.limits.memory", "32Mi"), "limits.memory: the limit is under the request"),
    (create_patch("add", f"{APP}.resources.requests.cpu", "1001m"), "limits.cpu: the limit is under the request"),
    (create_patch("add", "metadata.name", "Web_1"), "metadata.name: is not a valid name"),
    (create_patch("add", "metadata.name", "a.b", "Service"), "metadata.name: is not a valid name"),
    (create_patch("add", "metadata.labels.team", "a b"), "is not a valid label value"),
    (create_patch("add", 'metadata.labels["a/b/c"]', "d"), "is not a valid key"),
    (create_patch("add", 'data["a b"]', "c", "ConfigMap"), "is not a valid key"),
    (create_patch("remove", f"{POD}.volumes[name=data]"), f"{APP}.volumeMounts: there is no volume 'data'"),
    (create_patch("remove", "spec.volumeClaimTemplates", kind="StatefulSet"), "there is no volume 'data'"),
    (create_patch("add", "spec.template.metadata.labels.app", "b"), "spec.selector: the selector "),
    (create_patch("add", f"{APP}.image", "web@sha256:abc"), "image: the digest is malformed"),
    (create_patch("remove", f"{APP}.image"), "the container has no image"),
]


@pytest.mark.parametrize(("entry", "expected"), INVALID_CHANGES)
def test_invalid_change_error_names_entry_object_path_and_remedy(entry, expected):
    (line,) = get_violation_lines(
        create_patch("add", "spec.paused", True), entry, create_patch("add", "spec.paused", False)
    )
    assert line.startswith(f"config: patches[1]: {entry['target']['kind']} ")
    assert expected in line


@pytest.mark.parametrize(("entry", "expected"), INVALID_CHANGES)
def test_validate_resources_invalid_input_reports_same_violation(entry, expected):
    resources = parse_resources(render_text(VALID_MANIFESTS, {"patches": [entry]}, no_validate=True))
    (diagnostic,) = validate_resources(resources)
    assert (diagnostic.origin.file, diagnostic.identity.kind) == ("all.yaml", entry["target"]["kind"])
    assert expected in str(diagnostic)


@pytest.mark.parametrize("entry", [entry for entry, _ in INVALID_CHANGES])
def test_invalid_change_with_validation_disabled_is_accepted(entry):
    expected = render_text(VALID_MANIFESTS, {"patches": [entry]}, no_validate=True)
    assert render_text(VALID_MANIFESTS, {"patches": [{**entry, "validate": False}]}) == expected


def test_validate_resources_valid_input_returns_no_diagnostics():
    assert validate_resources(parse_resources(VALID_MANIFESTS + MOUSE_CRD + MOUSE)) == []


def test_validate_resources_violation_has_structured_fields():
    (diagnostic,) = validate_resources(parse_resources(INVALID_CONFIG_MAP))
    identity = diagnostic.identity
    assert (diagnostic.level, diagnostic.code, diagnostic.path) == ("error", "validation-failed", "immutable")
    assert (diagnostic.origin.file, diagnostic.origin.line) == ("all.yaml", 1)
    assert (identity.api_version, identity.kind, identity.namespace, identity.name) == ("v1", "ConfigMap", "shop", "a")
    assert diagnostic.message == "must be true or false, not a number"


@pytest.mark.parametrize(
    ("changed_only", "expected"),
    [(False, {"immutable": "all.yaml:1", "date": "patches[0]"}), (True, {"date": "patches[0]"})],
)
def test_validate_resources_changed_only_omits_violations_of_input(changed_only, expected):
    (resource,) = parse_resources(INVALID_CONFIG_MAP)
    resource.update({**resource.root, "date": {}}, Origin(entry="patches[0]"))
    diagnostics = validate_resources([resource], changed_only=changed_only)
    assert {diagnostic.path: str(diagnostic.origin) for diagnostic in diagnostics} == expected


def test_validate_resources_crd_from_list_crds_is_used():
    resources = parse_resources(MOUSE.replace("white", "pink"))
    (diagnostic,) = validate_resources(resources, list_crds=lambda: parse_resources(MOUSE_CRD))
    assert diagnostic.path == "spec.colour"


def test_validate_resources_warning_is_returned_without_being_emitted(recwarn):
    *resources, secret = parse_resources(VALID_MANIFESTS + format_empty_object("Secret"))
    diagnostics = validate_resources(resources, removed=[(secret, Origin(entry="patches[0]"))])
    assert {diagnostic.level for diagnostic in diagnostics} == {"warning"}
    assert not recwarn


@pytest.mark.parametrize(
    "entry",
    [
        create_patch("add", f"{APP}.ports[-]", {"containerPort": 8080, "protocol": "UDP"}),
        create_patch("add", f"{APP}.resources.limits.cpu", 0.1),
        create_patch("add", f"{APP}.imagePullPolicy", ""),
        create_patch("add", "spec.replicas", "${COUNT}"),
        create_patch("add", "spec.strategy", None),
        create_patch("add", "spec.strategy.rollingUpdate.maxSurge", 1),
        create_patch("add", "metadata.name", "system:Web", "Role"),
        create_patch("remove", "roleRef.apiGroup", kind="RoleBinding"),
    ],
)
def test_valid_change_is_accepted(entry):
    assert render_text(VALID_MANIFESTS, {"patches": [entry]}, no_substitute=True) != VALID_MANIFESTS


def test_several_violations_are_reported_together_without_values():
    manifests = f"{VALID_MANIFESTS}---\n{{apiVersion: v1, kind: Secret, metadata: {{name: s}}}}\n"
    secret = create_patch("add", "data", {"a": "quince!", "b": 4711}, "Secret")
    message = get_render_error(
        manifests, {"patches": [create_patch("add", "spec.replicaz", 1), secret, create_patch("add", "a", 1, "Absent")]}
    )
    for expected in (
        "1 entry matches nothing",
        "spec.replicaz: unknown",
        "data.a: is not base64",
        "data.b: must be a string",
    ):
        assert expected in message
    assert "quince" not in message
    assert "4711" not in message


def test_violation_present_in_input_is_accepted():
    invalid_entries = [
        create_patch("add", f"{APP}.imagePullPolicee", "Always"),
        create_patch("add", f"{APP}.env[-]", {"name": "MODE", "value": 1}),
        create_patch("remove", f"{POD}.volumes[name=data]"),
        create_patch("add", "spec.template.metadata.labels.app", "b"),
    ]
    manifests = render_text(VALID_MANIFESTS, {"patches": invalid_entries}, no_validate=True)
    pod_spec = {"containers": [{"name": "log", "image": "log"}, {"name": "app", "env": [{"name": "NEW"}]}]}
    patch = {"target": {"name": "web", "kind": "Deployment"}, "patch": {"spec": {"template": {"spec": pod_spec}}}}
    config = {"patches": [patch], "pods": [{"labels": {"a": "b"}, "merge": {"volumes": [{"name": "x"}]}}]}
    assert "NEW" in render_text(manifests, config)


def test_violation_fixed_by_later_config_is_accepted():
    entries = [
        create_patch("add", f"{APP}.imagePullPolicee", "Always"),
        create_patch("remove", f"{APP}.imagePullPolicee"),
    ]
    assert render_text(VALID_MANIFESTS, [{"patches": [entry]} for entry in entries]) == VALID_MANIFESTS


def test_generated_object_with_invalid_name_is_rejected():
    assert "configMapGenerator[0]: ConfigMap A_b" in get_render_error("", {"configMapGenerator": [{"name": "A_b"}]})


def create_delete_config(kind):
    return {"patches": [{"target": {"kind": kind}, "patch": "$patch: delete"}]}


@pytest.mark.parametrize("kind", ["ConfigMap", "ServiceAccount"])
def test_removed_object_that_pod_references_is_rejected(kind):
    manifests = VALID_MANIFESTS if kind == "ConfigMap" else VALID_MANIFESTS + format_empty_object(kind)
    message = get_render_error(manifests, create_delete_config(kind))
    assert f"it needs the {kind} web, which this entry removes" in message


def test_removed_secret_that_pod_references_warns():
    with pytest.warns(postrender.PostrenderWarning, match="it needs the Secret web"):
        render_text(VALID_MANIFESTS + format_empty_object("Secret"), create_delete_config("Secret"))


def test_removed_secret_with_sealed_secret_is_accepted(recwarn):
    manifests = VALID_MANIFESTS + format_empty_object("Secret") + format_empty_object("SealedSecret", "bitnami.com/v1")
    assert "Sealed" in render_text(manifests, create_delete_config("Secret"))
    assert not recwarn


MOUSE_CRD = """---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: mice.checks.example.com}
spec:
  group: checks.example.com
  scope: Namespaced
  names: {kind: Mouse, plural: mice}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [size, colour]
              properties:
                size: {x-kubernetes-int-or-string: true}
                colour: {type: string, enum: [grey, white], default: grey}
                note: {type: string, nullable: true}
                free: {type: object, x-kubernetes-preserve-unknown-fields: true}
                pairs: {type: object, additionalProperties: {type: boolean}}
                holes:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [id]
                  items: {type: object, required: [id], properties: {id: {type: integer}}}
"""
MOUSE = """---
apiVersion: checks.example.com/v1
kind: Mouse
metadata: {name: m}
spec: {size: 1, colour: white, note: a, free: {a: {b: c}}, pairs: {a: true}, holes: [{id: 1}]}
"""


MISSPELLED_FIELD = create_patch("add", "spec.color", "grey", "Mouse")


def test_custom_resource_with_crd_in_input_is_validated():
    assert "did you mean 'colour'?" in get_violation_lines(MISSPELLED_FIELD, manifests=MOUSE + MOUSE_CRD)[0]


def test_custom_resource_with_crd_in_objects_option_is_validated(tmp_path):
    write_files(tmp_path, {"crds/mice.yaml": MOUSE_CRD, "postrender.yaml": {"patches": [MISSPELLED_FIELD]}})
    assert "did you mean 'colour'?" in get_cli_error("--objects=crds", stdin=MOUSE)


def test_custom_resource_without_crd_accepts_any_spec(tmp_path):
    write_files(tmp_path, {"crds/mice.yaml": MOUSE_CRD, "postrender.yaml": {"patches": [MISSPELLED_FIELD]}})
    assert load_objects(run_cli(stdin=MOUSE))[0]["spec"]["color"] == "grey"


def test_custom_resource_without_crd_has_metadata_validated():
    assert (
        "is not a valid label value"
        in get_violation_lines(create_patch("add", "metadata.labels.a", "b c", "Mouse"), manifests=MOUSE)[0]
    )


def test_crd_that_needs_full_parse_accepts_valid_change():
    crd = MOUSE_CRD.replace(
        "              required: [size, colour]\n", "              description: 'a\n            b: c'\n"
    )
    assert "note: b" in render_text(MOUSE + crd, {"patches": [create_patch("add", "spec.note", "b", "Mouse")]})


def test_operator_template_with_incomplete_container_is_accepted():
    template = {"spec": {"containers": [{"name": "db"}]}}
    manifests = json.dumps(
        {"apiVersion": "example.com/v1", "kind": "Db", "metadata": {"name": "a"}, "spec": {"template": template}}
    )
    merge = {"containers": [{"name": "exporter", "volumeMounts": [{"name": "data", "mountPath": "/data"}]}]}
    assert "exporter" in render_text(manifests, {"pods": [{"merge": merge}]})


@pytest.fixture
def invalid_base(tmp_path):
    """A git repository whose kustomization has a violation and an unmatched entry."""
    config = {
        "resources": ["all.yaml"],
        "patches": [create_patch("add", "spec.replicaz", 1)],
        "images": [{"name": "absent"}],
    }
    commit_files(tmp_path / "vendor", {"kustomization.yaml": config, "all.yaml": VALID_MANIFESTS})
    return tmp_path / "vendor"


def test_invalid_base_remote_gives_warnings(invalid_base, tmp_path):
    write_files(tmp_path, {"kustomization.yaml": {"resources": [f"file://{invalid_base}"]}})
    result = run_command(*COMMAND, "build")
    assert "replicaz" in result.stdout
    assert [line.startswith("postrender: warning: ") for line in result.stderr.splitlines()] == [True, True]


def test_invalid_base_local_is_rejected(invalid_base):
    assert "unknown field" in get_cli_error("build", invalid_base.name)


def test_builtin_schemas_match_api_server(kubeconfig):
    assert generate_kinds.OUTPUT_PATH.read_text() == generate_kinds.generate_text(kubeconfig)


@pytest.mark.parametrize(
    ("manifests", "count"), [(VALID_MANIFESTS, 250), (MOUSE_CRD + MOUSE, 100)], ids=["built-in", "custom"]
)
def test_validation_of_seeded_edits_agrees_with_api_server(manifests, count, kubeconfig, tmp_path):
    verdicts = compare_checks.compare_with_server(
        [str(write_files(tmp_path, {"all.yaml": manifests}) / "all.yaml")], kubeconfig, count, seed=0
    )
    assert [verdict for verdict in verdicts if verdict.outcome.isupper()] == []
    assert {"both accept", "both refuse"} <= {verdict.outcome for verdict in verdicts}
