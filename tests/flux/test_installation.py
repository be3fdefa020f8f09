"""The rules that depend on how a repository installs Flux."""

import pytest

import postrender
from postrender.flux.kustomization import FluxKustomization
from tests.support import create_config_map, create_flux_object, get_config_map_data, load_objects, write_files
from tests.support.repositories import create_flux_kustomization, create_object, create_working_tree

GATE = "--feature-gates=OOMWatch=true,StrictPostBuildSubstitutions="


def create_controller(tag, *arguments):
    container = {"name": "manager", "image": f"ghcr.io/fluxcd/kustomize-controller:{tag}", "args": list(arguments)}
    spec = {"template": {"spec": {"containers": [container]}}}
    return create_object("apps/v1", "Deployment", "kustomize-controller", spec=spec)


def create_instance(version, patch="", **spec):
    patches = [{"target": {"kind": "Deployment"}, "patch": f"[{{op: add, path: /a, value: '{patch}'}}]"}]
    spec = {"distribution": {"version": version}, "kustomize": {"patches": patches}, **spec}
    return create_object("fluxcd.controlplane.io/v1", "FluxInstance", "flux", spec=spec)


def render_unset_variable(directory, installation, manifest=None, **options):
    entry = create_flux_kustomization("app", "./app", postBuild={"substitute": {"A": "a"}})
    entry += create_flux_kustomization("flux", "./flux")
    manifest = manifest or create_config_map(text="x${UNSET}")
    create_working_tree(directory, {"entry/a.yaml": entry, "flux/a.yaml": installation, "app/a.yaml": manifest})
    return postrender.template("entry", no_charts=True, no_validate=True, **options).to_yaml()


@pytest.mark.parametrize(
    "installation",
    [
        create_controller("v1.8.5"),
        create_controller("v0.35.1"),
        create_controller("v1.9.0", f"{GATE}false"),
        *map(create_instance, ("2.8.x", "v2.7.5", "~2.8", ">=2.6.0 <2.9.0")),
        create_instance("2.x", f"{GATE}false"),
        create_flux_object("HelmRelease", "flux-instance", values={"instance": {"distribution": {"version": "2.8.3"}}}),
    ],
    ids=range(9),
)
def test_unset_variable_is_empty_if_installed_flux_is_not_strict(tmp_path, installation):
    with pytest.warns(postrender.PostrenderWarning, match=r"empty string for the unset \$\{UNSET\}"):
        assert get_config_map_data(render_unset_variable(tmp_path, installation)) == {"a": {"text": "x"}}


@pytest.mark.parametrize(
    "installation",
    [
        "",
        create_controller("v1.10.0"),
        create_controller("v1.8.5", f"{GATE}true"),
        *map(create_instance, ("2.x", "2.9.x", "^2.8", ">=2.6.0", "<2.9.1")),
        create_instance("2.8.x", f"{GATE}true"),
    ],
    ids=range(9),
)
def test_unset_variable_is_an_error_if_installed_flux_is_strict_or_unknown(tmp_path, installation):
    with pytest.raises(postrender.PostrenderError, match="UNSET is not set"):
        render_unset_variable(tmp_path, installation)


def test_unset_variable_warning_does_not_quote_secret(tmp_path):
    secret = create_object("v1", "Secret", "login", stringData={"password": "a${hunter2}"})
    with pytest.warns(postrender.PostrenderWarning, match="the unset variable$"):
        render_unset_variable(tmp_path, create_controller("v1.8.5"), secret)


def test_unset_variable_gets_stand_in_if_webhook_mutates_kustomizations(tmp_path):
    webhooks = [{"rules": [{"apiGroups": ["kustomize.toolkit.fluxcd.io"]}]}]
    webhook = create_object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "a", webhooks=webhooks)
    with pytest.warns(postrender.PostrenderWarning, match="may add variables"):
        output = render_unset_variable(tmp_path, webhook, stand_ins=True)
    assert get_config_map_data(output) == {"a": {"text": "xstand-in-unset"}}


def test_instance_patch_of_root_kustomization_applies_to_entry(tmp_path):
    patch = "[{op: add, path: /spec/postBuild, value: {substitute: {COLOR: red}}}]"
    instance = create_instance(
        "2.x",
        sync={"kind": "GitRepository", "url": "https://git.invalid/fleet", "ref": "refs/heads/main", "path": "entry"},
        kustomize={"patches": [{"target": {"kind": "Kustomization", "name": "flux-system"}, "patch": patch}]},
    )
    create_working_tree(tmp_path, {"entry/flux.yaml": instance, "entry/a.yaml": create_config_map(color="${COLOR}")})
    assert get_config_map_data(postrender.template("entry", no_charts=True).to_yaml()) == {"a": {"color": "red"}}


def test_instance_sync_name_is_a_root_source(tmp_path):
    entry = create_instance("2.x", sync={"name": "fleet", "url": "https://git.invalid/fleet", "path": "entry"})
    entry += create_flux_kustomization("app", "./app", sourceRef={"kind": "GitRepository", "name": "fleet"})
    create_working_tree(tmp_path, {"entry/flux.yaml": entry, "app/a.yaml": create_config_map(color="red")})
    assert get_config_map_data(postrender.template("entry", no_charts=True).to_yaml()) == {"a": {"color": "red"}}


def create_patching_instance(color):
    """Return a FluxInstance that gives the variable COLOR to the root Kustomization."""
    patch = f"[{{op: add, path: /spec/postBuild, value: {{substitute: {{COLOR: {color}}}}}}}]"
    return create_instance(
        "2.x",
        sync={"kind": "GitRepository", "url": "https://git.invalid/fleet", "ref": "refs/heads/main", "path": "entry"},
        kustomize={"patches": [{"target": {"kind": "Kustomization"}, "patch": patch}]},
    )


def create_patched_fleet(directory, last_manifest):
    files = {
        "entry/a.yaml": create_flux_kustomization("flux", "./flux") + create_flux_kustomization("last", "./last"),
        "entry/b.yaml": create_config_map(color="${COLOR}"),
        "flux/a.yaml": create_patching_instance("red"),
        "last/a.yaml": last_manifest,
    }
    create_working_tree(directory, files)


@pytest.mark.parametrize("path", ["./flux", "./parent"])
def test_instance_patch_builds_other_kustomization_once(tmp_path, monkeypatch, path):
    create_patched_fleet(tmp_path, create_config_map("last", color="blue"))
    entry = create_flux_kustomization("last", "./last") + create_flux_kustomization("operator", path)
    child = create_flux_kustomization("instance", "./flux") + "# It applies the FluxInstance.\n"
    write_files(tmp_path, {"entry/a.yaml": entry, "parent/a.yaml": child})
    built_names, create_config = [], FluxKustomization.create_config

    def record_build(kustomization, *arguments):
        built_names.append(kustomization.name)
        return create_config(kustomization, *arguments)

    monkeypatch.setattr(FluxKustomization, "create_config", record_build)
    data = get_config_map_data(postrender.template("entry", no_charts=True).to_yaml())
    assert data == {"a": {"color": "red"}, "last": {"color": "blue"}}
    assert built_names.count("last") == 1


def test_instance_patch_applies_if_instance_is_in_base(tmp_path):
    create_patched_fleet(tmp_path, create_config_map("last", color="blue"))
    (tmp_path / "flux").rename(tmp_path / "base")
    write_files(tmp_path, {"flux/kustomization.yaml": {"resources": ["../base/a.yaml"]}})
    data = get_config_map_data(postrender.template("entry", no_charts=True).to_yaml())
    assert data == {"a": {"color": "red"}, "last": {"color": "blue"}}


def test_instance_patch_is_ignored_if_manifest_declares_root(tmp_path):
    create_patched_fleet(tmp_path, create_object("v1", "Namespace", "shop"))
    (tmp_path / "entry" / "c.yaml").write_text(create_flux_kustomization("flux-system", "./entry"))
    assert get_config_map_data(postrender.template("entry", no_charts=True).to_yaml()) == {"a": {"color": "${COLOR}"}}


def test_instance_patch_comes_from_instance_that_overrides_earlier_release(tmp_path):
    create_patched_fleet(tmp_path, create_patching_instance("blue"))
    values = {"instance": load_objects(create_patching_instance("red"))[0]["spec"]}
    release = create_flux_object("HelmRelease", "flux-instance", "flux-system", values=values)
    (tmp_path / "flux" / "a.yaml").write_text(release)
    assert get_config_map_data(postrender.template("entry", no_charts=True).to_yaml()) == {"a": {"color": "blue"}}
