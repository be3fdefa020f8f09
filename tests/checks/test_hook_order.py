"""A hook that the config makes depend on an object that Helm creates later, compared with the real Helm."""

import json
import shlex
import warnings

import pytest

import postrender
from tests.support import COMMAND, only_helm_4, render_text, run_cli, run_command, write_files

FILENAME = {"postrenderer.helm.sh/postrender-filename": "shop/templates/a.yaml"}
CONTAINER = {"name": "migrate", "image": "migrate"}
ENV_FROM = {"containers": [{"name": "migrate", "envFrom": [{"configMapRef": {"name": "corp"}}]}]}
MOUNT = {"containers": [{"name": "migrate", "volumeMounts": [{"name": "corp", "mountPath": "/corp"}]}]}
SECRET_VOLUME = {"volumes": [{"name": "corp", "secret": {"secretName": "corp"}}]}

# The annotations of the ConfigMap `name`, those of the Job `migrate`, and whether the Job runs first in an install.
ORDERS = {
    "ordinary object": ("corp", "", "pre-install", True),
    "ordinary object, post-install Job": ("corp", "", "post-install", False),
    "lower weight": ("other", "pre-install -1", "pre-install", False),
    "higher weight": ("corp", "pre-install 10", "pre-install 9", True),
    "equal weight, earlier name": ("corp", "pre-install", "pre-install", False),
    "equal weight, later name": ("other", "pre-install", "pre-install", True),
    "equal weight and name": ("migrate", "pre-install", "pre-install", False),
    "earlier event": ("other", "pre-install 5", "post-install", False),
    "event of another operation": ("corp", "pre-upgrade -1", "pre-upgrade,pre-install", True),
}


def create_object(kind, name, hook="", annotations=(), **fields):
    """Return an object. `hook` is its events, and optionally a space and its weight."""
    hook_annotations = dict(zip(("helm.sh/hook", "helm.sh/hook-weight"), hook.split(), strict=False))
    metadata = {"name": name, "annotations": {**hook_annotations, **dict(annotations)}}
    return {"apiVersion": "batch/v1" if kind == "Job" else "v1", "kind": kind, "metadata": metadata, **fields}


def create_job(hook="pre-install", annotations=FILENAME, **pod_fields):
    pod_spec = {"restartPolicy": "Never", "containers": [CONTAINER], **pod_fields}
    return create_object("Job", "migrate", hook, annotations, spec={"template": {"spec": pod_spec}})


def create_patch(pod_fields):
    return {"target": {"kind": "Job"}, "patch": {"spec": {"template": {"spec": pod_fields}}}}


def format_stream(objects):
    return "".join(f"---\n{json.dumps(body)}\n" for body in objects)


def get_result(objects, config, added=()):
    """Return "error: MESSAGE", "warning: MESSAGE" or "" for `config`, which also adds the objects in `added`."""
    config = {**config, "resources": ["added.yaml"]} if added else config
    with warnings.catch_warnings(record=True, action="always") as records:
        try:
            render_text(format_stream(objects), config, files={"added.yaml": format_stream(added)})
        except postrender.PostrenderError as error:
            return f"error: {error}"
    return "".join(f"warning: {record.message}" for record in records)


def write_release(directory, name, provider_hook, job_hook):
    """Write a chart with a hook, and a config that makes the hook read a new ConfigMap."""
    env_from = {"containers": [{"name": "migrate", "envFrom": [{"configMapRef": {"name": name}}]}]}
    files = {
        "shop/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}",
        "shop/templates/a.yaml": format_stream([create_job(job_hook, ()), create_object("Secret", "chart")]),
        "added.yaml": format_stream([create_object("ConfigMap", name, provider_hook)]),
        "postrender.yaml": json.dumps({"resources": ["added.yaml"], "patches": [create_patch(env_from)]}),
        "renderer": f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n',
    }
    write_files(directory, files)
    (directory / "renderer").chmod(0o755)


@only_helm_4
@pytest.mark.parametrize(("name", "provider_hook", "job_hook", "is_late"), ORDERS.values(), ids=ORDERS)
def test_error_matches_the_order_of_helm_4(helm, namespace, tmp_path, name, provider_hook, job_hook, is_late):
    write_release(tmp_path, name, provider_hook, job_hook)
    run_cli("install-plugin")
    arguments = ("shop", "./shop", "--post-renderer=postrender", f"--namespace={namespace}")
    result = run_command(helm, "template", *arguments, check=False)
    assert (result.returncode, "does not exist yet when Helm runs the hook" in result.stderr) == (is_late, is_late)
    # The cluster has no controllers, so the install stops at the Job.
    flags = ("--post-renderer-args=--no-validate", "--create-namespace", "--timeout=2s")
    run_command(helm, "install", *arguments, *flags, check=False)
    created = run_command("kubectl", "get", "jobs,configmaps", f"--namespace={namespace}", "--output=name").stdout
    assert "job.batch/migrate" in created.split()
    assert (f"configmap/{name}" not in created.split()) == is_late


@pytest.mark.parametrize("helm", [3], indirect=True)
def test_hook_that_the_config_adds_is_an_ordinary_object_in_helm_3(helm, namespace, tmp_path):
    write_release(tmp_path, "corp", "", "test")
    job = create_job(annotations=(), containers=[{**CONTAINER, **ENV_FROM["containers"][0]}])
    added = format_stream([job, create_object("ConfigMap", "corp")])
    write_files(tmp_path, {"added.yaml": added, "postrender.yaml": "resources: [added.yaml]"})
    arguments = ("shop", "./shop", "--post-renderer=./renderer", f"--namespace={namespace}", "--create-namespace")
    assert run_command(helm, "install", *arguments, "--timeout=10s").stderr == ""


@pytest.mark.parametrize(
    ("kind", "pod_fields"),
    [
        ("ConfigMap", ENV_FROM),
        ("Secret", {**SECRET_VOLUME, **MOUNT}),
        ("ServiceAccount", {"serviceAccountName": "corp"}),
        ("PersistentVolumeClaim", {"volumes": [{"name": "corp", "persistentVolumeClaim": {"claimName": "corp"}}]}),
    ],
)
def test_new_reference_to_an_object_of_the_chart_is_an_error(kind, pod_fields):
    result = get_result([create_job(), create_object(kind, "corp")], {"patches": [create_patch(pod_fields)]})
    assert result.startswith("error: ")
    assert "patches[0]: Job migrate: spec.template.spec." in result
    assert f"this hook needs the {kind} corp" in result


def test_generated_object_with_a_hash_names_the_entry_with_the_reference():
    config = {"configMapGenerator": [{"name": "corp", "literals": ["a=b"]}], "patches": [create_patch(ENV_FROM)]}
    assert "patches[0]: Job migrate" in get_result([create_job()], config)


def test_new_object_for_an_existing_reference_names_the_entry_with_the_object():
    result = get_result([create_job(serviceAccountName="corp")], {}, [create_object("ServiceAccount", "corp")])
    assert "resources: Job migrate" in result


def test_removed_hook_annotation_names_that_entry():
    objects = [create_job(serviceAccountName="corp"), create_object("ServiceAccount", "corp", "pre-install")]
    removal = {"target": {"kind": "ServiceAccount"}, "patch": {"metadata": {"annotations": {"helm.sh/hook": None}}}}
    assert "patches[1]: Job migrate" in get_result(objects, {"patches": [create_patch({"hostname": "a"}), removal]})


def test_removed_hook_with_an_ordinary_copy_names_that_entry():
    accounts = [create_object("ServiceAccount", "corp", hook) for hook in ("pre-install", "")]
    target = {"kind": "ServiceAccount", "annotationSelector": "helm.sh/hook"}
    config = {"patches": [{"target": target, "patch": {"$patch": "delete"}}]}
    assert "patches[0]: Job migrate" in get_result([create_job(serviceAccountName="corp"), *accounts], config)


@pytest.mark.parametrize(
    ("job", "kind", "pod_fields"),
    [
        (create_job("pre-upgrade"), "ConfigMap", ENV_FROM),
        (create_job(annotations=()), "ConfigMap", ENV_FROM),
        (create_job(), "Secret", {"imagePullSecrets": [{"name": "corp"}]}),
    ],
    ids=["pre-upgrade hook", "output of helm template", "pull secret"],
)
def test_dependency_that_may_not_block_is_a_warning(job, kind, pod_fields):
    result = get_result([job], {"patches": [create_patch(pod_fields)]}, [create_object(kind, "corp")])
    assert result.startswith("warning: ")
    assert f"the {kind} corp, which does not exist yet" in result


@pytest.mark.parametrize(
    ("hook", "pod_fields"),
    [
        ("pre-install", {"volumes": [{"name": "corp", "secret": {"secretName": "corp", "optional": True}}], **MOUNT}),
        ("pre-install", SECRET_VOLUME),
        ("pre-install", {"volumes": [{"name": "corp", "secret": {"secretName": "external"}}], **MOUNT}),
        ("pre-upgrade", {**SECRET_VOLUME, **MOUNT}),
        ("pre-delete,test", {**SECRET_VOLUME, **MOUNT}),
    ],
    ids=["optional", "not mounted", "outside the release", "upgrade", "later events"],
)
def test_reference_that_does_not_block_is_not_reported(hook, pod_fields):
    assert (
        get_result([create_job(hook), create_object("Secret", "corp")], {"patches": [create_patch(pod_fields)]}) == ""
    )


def test_dependency_that_the_chart_had_is_not_reported_after_a_rename():
    objects = [create_job(serviceAccountName="corp"), create_object("ServiceAccount", "corp")]
    assert get_result(objects, {"namePrefix": "new-"}) == ""


@pytest.mark.parametrize("behavior", ["merge", "replace"])
@pytest.mark.parametrize("hook", ["pre-install", "pre-upgrade"])
def test_generator_that_edits_an_object_of_the_chart_is_not_reported(hook, behavior):
    job = create_job(hook, containers=[{**CONTAINER, **ENV_FROM["containers"][0]}])
    config = {"configMapGenerator": [{"name": "corp", "behavior": behavior, "literals": ["a=b"]}]}
    assert get_result([job, create_object("ConfigMap", "corp")], config) == ""


def test_generated_object_that_is_an_earlier_hook_is_not_reported():
    options = {"annotations": {"helm.sh/hook": "pre-install,pre-upgrade", "helm.sh/hook-weight": "-10"}}
    generator = {"name": "corp", "literals": ["a=b"], "options": options}
    config = {"configMapGenerator": [generator], "patches": [create_patch(ENV_FROM)]}
    assert get_result([create_job("pre-install,pre-upgrade")], config) == ""
