"""`postrender template`, against Helm 3 and Helm 4."""

import os
import pty
import re
import shutil
import subprocess
from hashlib import sha256

import pytest

from tests.support import (
    CHART,
    COMMAND,
    create_config_map,
    create_flux_object,
    create_helm_release,
    get_cli_error,
    get_config_map_data,
    load_objects,
    only_helm_4,
    render_text,
    run_cli,
    run_command,
    write_files,
)

TEMPLATE_COMMAND = ("template", "--no-validate", "--chart", CHART)
POST_RENDERERS = [
    {"kustomize": {"patches": [{"target": {}, "patch": "kind: A\nmetadata: {name: a}\npatched: ${WORD:-yes}"}]}}
]
SECRET = (
    "---\n{kind: Secret, metadata: {name: s}, stringData: {values.yaml: 'password: hunter2', id: '123456789012'}}\n"
)
VALUES_FROM_SECRET = [
    {"kind": "Secret", "name": "s"},
    {"kind": "Secret", "name": "s", "valuesKey": "id", "targetPath": "greeting"},
]


@pytest.mark.parametrize("version", ["v2", "v2beta1"])
def test_render_release_config_applies_post_renderers_then_metadata(version):
    post_renderers = [
        {
            "kustomize": {
                "patches": [
                    {"target": {}, "patch": f"{{kind: A, metadata: {{name: a, labels: {{a: {word}, b: {word}}}}}}}"}
                ]
            }
        }
        for word in ("one", "two")
    ]
    common_metadata = {"labels": {"b": "common", "helm.toolkit.fluxcd.io/name": "no"}, "annotations": {"c": "d"}}
    config = create_helm_release(
        postRenderers=post_renderers, commonMetadata=common_metadata, targetNamespace="other"
    ).replace("/v2", f"/{version}")
    (result,) = load_objects(
        render_text("{kind: Deployment, metadata: {name: a}}", create_flux_object("HelmRepository", "charts") + config)
    )
    owner_labels = {"helm.toolkit.fluxcd.io/name": "web", "helm.toolkit.fluxcd.io/namespace": "shop"}
    assert result == {
        "kind": "Deployment",
        "metadata": {"name": "a", "labels": {"a": "two", "b": "common", **owner_labels}, "annotations": {"c": "d"}},
    }


def test_template_without_git_names_program(tmp_path):
    (tmp_path / ".git").mkdir()
    error = get_cli_error("template", ".", "--no-charts", cwd=tmp_path, env={"PATH": tmp_path})
    assert "git was not found on PATH; install it to read the checkout" in error


def test_template_local_chart_gets_variables_patches_and_labels(helm):
    manifests = create_helm_release(
        targetNamespace="prod", values={"greeting": "${WORD}", "deployment": True}, postRenderers=POST_RENDERERS
    )
    output = run_cli(*TEMPLATE_COMMAND, "--var=WORD=two words", "--var=TAG=1", stdin=manifests)
    assert get_config_map_data(output) == {
        "prod-web": {
            "greeting": "two words",
            "namespace": "prod",
            "version": "1.0.0",
            "script": "echo ${HOME} $$ ${TAG}",
        }
    }
    patched = {item["kind"]: item.get("patched") for item in load_objects(output)}
    assert patched == {
        "CustomResourceDefinition": None,
        **dict.fromkeys(("ConfigMap", "Secret", "Service", "Deployment", "ServiceAccount"), "two words"),
    }
    assert all(item["metadata"]["labels"]["helm.toolkit.fluxcd.io/name"] == "web" for item in load_objects(output))
    assert run_cli("images", stdin=output) == "nginx:1.27\n"


def test_template_nohooks_strategy_with_tests_and_skipped_crds_patches_no_hook(helm):
    manifests = create_helm_release(
        postRenderers=POST_RENDERERS, postRenderStrategy="nohooks", test={"enable": True}, install={"crds": "Skip"}
    )
    patched = {item["kind"]: "patched" in item for item in load_objects(run_cli(*TEMPLATE_COMMAND, stdin=manifests))}
    assert patched == {"Secret": True, "ConfigMap": True, "Service": True, "ServiceAccount": False, "Pod": False}


@only_helm_4
def test_template_long_release_name_is_shortened(helm):
    name = "a" * 60
    assert list(get_config_map_data(run_cli(*TEMPLATE_COMMAND, stdin=create_helm_release(name)))) == [
        f"{name[:40]}-{sha256(name.encode()).hexdigest()[:12]}"
    ]


def create_dependent_releases(has_cycle):
    """Return the releases a, c and b, of which a depends on b. With `has_cycle`, b depends on a too."""
    return (
        create_helm_release("a", dependsOn=[{"name": "b", "namespace": "infra"}, {"name": "absent"}])
        + create_helm_release("c")
        + create_helm_release(
            "b", namespace="infra", dependsOn=[{"name": "a", "namespace": "shop"}] if has_cycle else []
        )
    )


@only_helm_4
def test_template_depends_on_orders_releases(helm):
    output = run_cli(*TEMPLATE_COMMAND, stdin=create_dependent_releases(has_cycle=False))
    assert list(get_config_map_data(output)) == ["c", "b", "a"]


@only_helm_4
def test_template_depends_on_cycle_is_reported(helm):
    assert "shop/a -> infra/b -> shop/a" in get_cli_error(
        *TEMPLATE_COMMAND, stdin=create_dependent_releases(has_cycle=True)
    )


@only_helm_4
def test_template_release_option_ignores_cycle_of_other_releases(helm):
    output = run_cli(*TEMPLATE_COMMAND, "--release=c", stdin=create_dependent_releases(has_cycle=True))
    assert list(get_config_map_data(output)) == ["c"]


@pytest.fixture
def manifest_directory(tmp_path):
    """A directory with a base, an overlay, a plain manifest, a chart, and YAML files that are not manifests."""
    files = {
        "apps/base/release.yaml": create_helm_release(valuesFrom=[{"kind": "ConfigMap", "name": "values"}]),
        "apps/base/kustomization.yaml": "resources: [release.yaml]",
        "apps/prod/kustomization.yaml": "{resources: [../base], namespace: shop, configurations: [c.yaml], "
        "configMapGenerator: [{name: values, files: [values.yaml]}]}",
        "apps/prod/c.yaml": "nameReference: [{kind: ConfigMap, "
        "fieldSpecs: [{kind: HelmRelease, path: spec/valuesFrom/name}]}]",
        "apps/prod/values.yaml": "greeting: from-prod",
        "infra/db.yml": create_helm_release("db"),
        "infra/notes.yaml": "just: data",
        ".github/ci.yaml": "kind: Secret: [",
    }
    shutil.copytree(CHART, write_files(tmp_path, files) / "charts" / "shop")


@only_helm_4
def test_template_directory_finds_overlays_and_plain_manifests(helm, manifest_directory):
    config_maps = get_config_map_data(run_cli(*TEMPLATE_COMMAND, "."))
    assert {name: data["greeting"] for name, data in config_maps.items()} == {"web": "from-prod", "db": "hello"}


@only_helm_4
def test_template_release_in_two_overlays_is_reported(helm, manifest_directory, tmp_path):
    write_files(tmp_path, {"apps/staging/kustomization.yaml": "resources: [../base]"})
    assert "HelmRelease shop/web: defined twice" in get_cli_error(*TEMPLATE_COMMAND, ".")


def test_template_secret_values_are_not_in_helm_arguments(helm, tmp_path):
    spy = write_files(tmp_path, {"spy": f'#!/bin/sh\necho "$@" >>arguments\nexec {helm} "$@"\n'}) / "spy"
    spy.chmod(0o755)
    output = run_cli(
        *TEMPLATE_COMMAND, stdin=create_helm_release(valuesFrom=VALUES_FROM_SECRET) + SECRET, env={"HELM_BIN": spy}
    )
    assert "hunter2" in output
    assert get_config_map_data(output)["web"]["greeting"] == "123456789012"
    assert not re.search("hunter2|123456789012", (tmp_path / "arguments").read_text())


def test_template_chart_error_redacts_secret_values(helm):
    failing_release = create_helm_release(valuesFrom=VALUES_FROM_SECRET, values={"fail": True})
    assert "refused: ***" in get_cli_error(
        *TEMPLATE_COMMAND, stdin=failing_release + SECRET + create_helm_release("valid")
    )


@only_helm_4
def test_template_stderr_pipe_gets_no_progress(helm):
    assert run_command(*COMMAND, *TEMPLATE_COMMAND, stdin=create_helm_release()).stderr == ""


@only_helm_4
def test_template_stderr_terminal_gets_progress(helm):
    master_fd, terminal_fd = pty.openpty()
    subprocess.run(
        [*COMMAND, *TEMPLATE_COMMAND],
        input=create_helm_release().encode(),
        stdout=subprocess.DEVNULL,
        stderr=terminal_fd,
        check=True,
    )
    assert b"rendered 0 of 1" in os.read(master_fd, 999)
    os.close(master_fd)
    os.close(terminal_fd)


def test_template_without_helm_is_reported(tmp_path):
    assert "helm was not found on PATH" in get_cli_error(
        *TEMPLATE_COMMAND, stdin=create_helm_release(), env={"PATH": tmp_path}
    )


def test_uninstall_missing_helm_bin_is_reported():
    assert "HELM_BIN is absent" in get_cli_error("uninstall", "web", env={"HELM_BIN": "absent"})


def test_apply_without_kubectl_is_reported(tmp_path):
    assert "kubectl was not found on PATH" in get_cli_error("apply", stdin=create_config_map(), env={"PATH": tmp_path})
