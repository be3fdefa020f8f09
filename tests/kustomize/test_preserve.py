"""`preserve`, with live objects from files and from a real API server."""

import textwrap
from base64 import b64encode
from pathlib import Path

import pytest
import yaml

import postrender
from tests.support import (
    COMMAND,
    create_helm_release,
    get_cli_error,
    get_live_object,
    load_objects,
    run_cli,
    run_command,
    write_files,
)
from tests.support.deployments import create_deployment, create_deployment_with_container

CHECKSUM_PATH = 'spec.template.metadata.annotations["checksum/secret"]'
CERTIFICATE = "-----BEGIN CERTIFICATE-----\nZmlyc3QgbGluZSBvZiBpdA\nc2Vjb25kIGxpbmU=\n-----END CERTIFICATE-----\n"
RANDOM_SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {password: a{{ randAlpha 16 }} }\n"


def encode_values(**values):
    return {key: b64encode(value.encode("latin-1")).decode() for key, value in values.items()}


def create_secret(name="db", namespace=None, string_data=None, **values):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    fields = ({"data": encode_values(**values)} if values else {}) | (
        {"stringData": string_data} if string_data else {}
    )
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, **fields}


def create_config(*paths, kind="Secret", **fields):
    return {"preserve": [{"target": {"kind": kind}, "paths": list(paths), **fields}]}


def render_objects(objects, live_objects, config):
    Path("live.yaml").write_text(yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": live_objects}))
    return load_objects(postrender.render(yaml.safe_dump_all(objects), config, objects=["live.yaml"]))


def write_chart(directory, template):
    files = {"Chart.yaml": {"apiVersion": "v2", "name": "shop", "version": "1.0.0"}, "templates/a.yaml": template}
    return write_files(directory / "shop", files)


@pytest.mark.parametrize(
    ("path", "rendered", "live", "expected"),
    [
        ("data.a", {"a": "new", "b": "new"}, {"a": "live", "b": "live"}, {"a": "live", "b": "new"}),
        ("/data/a", {"a": "new"}, {"b": "live"}, {"a": "new"}),
        ("data.a", {"b": "new"}, {"a": "live"}, {"a": "live", "b": "new"}),
        ("data.a", {"a": "new"}, {"a": ""}, {"a": ""}),
        ("data", {"a": "new", "b": "new"}, {"a": "live", "c": "live"}, {"a": "live", "b": "new", "c": "live"}),
        ('data["a.b"]', {"a.b": "new"}, {"a.b": "live"}, {"a.b": "live"}),
        ("data.a", {"string_data": {"a": "new"}}, {"a": "true"}, {"string_data": {"a": "true"}}),
        ("stringData.a", {"a": "new"}, {"string_data": {"a": "live"}}, {"a": "live"}),
        ("stringData", {"string_data": {"a": "x", "b": "x"}}, {"a": "\xff"}, {"a": "\xff", "string_data": {"b": "x"}}),
    ],
)
def test_secret_keeps_live_value(path, rendered, live, expected):
    result = render_objects([create_secret(**rendered)], [create_secret(namespace="shop", **live)], create_config(path))
    assert result == [create_secret(**expected)]


def test_absent_object_keeps_rendered_value():
    secret = create_secret(namespace="shop", a="new")
    assert render_objects([secret], [create_secret(namespace="other", a="live")], create_config("data.a")) == [secret]


def test_object_without_namespace_and_two_live_candidates_fails():
    live = [create_secret(namespace=namespace, a=namespace) for namespace in ("one", "two")]
    with pytest.raises(postrender.PostrenderError, match="more than one Secret db"):
        render_objects([create_secret(a="new")], live, create_config("data.a"))


def test_object_renamed_by_later_config_is_found_by_final_name():
    live = [create_secret(a="wrong"), create_secret("x-db", a="live")]
    result = render_objects([create_secret(a="new")], live, [create_config("data.a"), {"namePrefix": "x-"}])
    assert result == [create_secret("x-db", a="live")]


def test_omitted_field_keeps_live_value():
    live = create_deployment()
    live["spec"]["replicas"] = 7
    assert render_objects([create_deployment()], [live], create_config("spec.replicas", kind="Deployment")) == [live]


@pytest.mark.parametrize("item", ["[name=app]", "[0]", "[*]"])
def test_list_items_pair_by_name(item):
    live = create_deployment(containers=[{"name": "proxy", "image": "proxy"}, {"name": "app", "image": "web:2"}])
    config = create_config(f"spec.template.spec.containers{item}.image", kind="Deployment")
    assert render_objects([create_deployment()], [live], config) == [create_deployment_with_container(image="web:2")]


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (create_config("data.pasword"), "did you mean 'data.password'"),
        (create_config("data.tls.crt"), r"""did you mean 'data\["tls.crt"\]'"""),
        (create_config("data.password.user"), "keeps whole values"),
        (create_config("metadata.name"), "cannot be preserved"),
        (create_config(), "paths"),
        (create_config("data", kind="Secrets"), "no resource matches"),
    ],
)
def test_invalid_entry_fails(config, expected):
    secret = create_secret(password="new", **{"tls.crt": "new"})
    with pytest.raises(postrender.PostrenderError, match=expected):
        render_objects([secret], [secret], config)


def test_optional_path_may_be_absent():
    secret = create_secret(a="new")
    assert render_objects([secret], [], create_config("data.b", optional=True)) == [secret]


def test_missing_source_fails(tmp_path):
    write_files(tmp_path, {"postrender.yaml": create_config("data")})
    assert "--from-cluster" in get_cli_error(stdin=yaml.safe_dump(create_secret(a="new")))


def test_images_needs_no_source():
    manifests = yaml.safe_dump_all([create_secret(a="new"), create_deployment()])
    assert [item.image for item in postrender.images(manifests, create_config("data"))] == ["example.com/web:1"]


def test_build_reads_objects(tmp_path):
    config = {"resources": [create_secret(a="new")], **create_config("data.a")}
    write_files(tmp_path, {"app/kustomization.yaml": config, "live.yaml": create_secret(a="live")})
    assert load_objects(postrender.build("app", objects=["live.yaml"])) == [create_secret(a="live")]


def test_flux_post_renderer_rejects_field():
    with pytest.raises(postrender.PostrenderError, match="preserve"):
        render_objects(
            [create_secret(a="new")], [], create_helm_release(postRenderers=[{"kustomize": create_config("data")}])
        )


def test_checksum_is_computed_from_live_value():
    workload = create_deployment_with_container(envFrom=[{"secretRef": {"name": "db"}}])
    config = create_config("data.a") | {"pods": [{"restartOnChange": True}]}
    first = render_objects([create_secret(a="one"), workload], [], config)
    assert render_objects([create_secret(a="two"), workload], first, config) == first


def test_upgrade_diff_does_not_attribute_preserved_value_to_pods_entry(tmp_path):
    volumes = [{"name": "db", "secret": {"secretName": "db"}}]
    old, new = (
        yaml.safe_dump_all(
            [create_secret(a=value), create_deployment(annotations={"checksum/secret": value}, volumes=volumes)]
        )
        for value in ("one", "two")
    )
    write_files(tmp_path, {"live.yaml": old})
    entries = create_config("data")["preserve"] + create_config(CHECKSUM_PATH, kind="Deployment")["preserve"]
    config = {"preserve": entries, "pods": [{"restartOnChange": True}]}
    assert postrender.diff(old, new, config=config, objects=["live.yaml"]).entry_risks == []


def test_copy_of_replaced_value_by_config_fails():
    target = {"select": {"name": "copy"}, "fieldPaths": ["data.b"]}
    config = create_config("data.a") | {
        "replacements": [{"source": {"name": "db", "fieldPath": "data.a"}, "targets": [target]}]
    }
    with pytest.raises(postrender.PostrenderError, match=r"Secret copy: data\.b: this has the rendered value"):
        render_objects([create_secret(a="x7Kq9ZpL"), create_secret("copy", b="x")], [create_secret(a="live")], config)


def test_copies_of_replaced_value_in_chart_fail_with_each_path():
    secret = create_secret(a="x7Kq9ZpL", url="db://app:x7Kq9ZpL@db", dsn="password=x7Kq9ZpL")
    with pytest.raises(postrender.PostrenderError, match="this has the rendered value of the key a") as error:
        render_objects([secret], [create_secret(a="live")], create_config("data.a"))
    assert [diagnostic.path for diagnostic in error.value.diagnostics] == ["data.dsn", "data.url"]
    assert "x7Kq9ZpL" not in str(error.value)


@pytest.mark.parametrize(
    ("key", "value", "copy"),
    [
        ("password", "quince", "db://app:quince@db"),
        ("password", "417", "417"),
        ("a", "x7Kq9Z", "login x7Kq9Z"),
        ("a", "x7/q9 p&L", "db://app:x7%2Fq9+p%26L@db"),
        ("a", "x7Kq9ZpL", "Basic " + b64encode(b"app:x7Kq9ZpL").decode()),
        ("a", CERTIFICATE, "ca: |\n" + textwrap.indent(CERTIFICATE, "  ")),
    ],
)
def test_short_or_encoded_copy_of_replaced_value_fails(key, value, copy):
    objects = [create_secret(**{key: value}), create_secret("copy", b=copy)]
    with pytest.raises(postrender.PostrenderError, match=r"Secret copy: data\.b: this has the rendered value"):
        render_objects(objects, [create_secret(**{key: "live"})], create_config(f"data.{key}"))


@pytest.mark.parametrize("kind", ["ValidatingWebhookConfiguration", "CustomResourceDefinition"])
def test_ca_bundle_of_replaced_certificate_fails(kind):
    webhook = {"clientConfig": encode_values(caBundle=CERTIFICATE)}
    fields = {"spec": {"conversion": {"webhook": webhook}}} if "Custom" in kind else {"webhooks": [webhook]}
    objects = [create_secret(ca=CERTIFICATE), {"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}, **fields}]
    with pytest.raises(postrender.PostrenderError, match="caBundle: this has the rendered value of the key ca"):
        render_objects(objects, [create_secret(ca="live")], create_config("data.ca"))


@pytest.mark.parametrize(
    ("key", "value", "text"),
    [
        ("user", "admin", "admin"),
        ("password", "db", "postgres://db/shop"),
        ("password", "pin", "spinning"),
        ("a", CERTIFICATE, CERTIFICATE.replace("c2Vjb25k", "YW5vdGhl")),
    ],
)
def test_text_that_is_no_copy_of_replaced_value_is_accepted(key, value, text):
    objects, live_secret = [create_secret(**{key: value}), create_secret("other", b=text)], create_secret(**{key: "x"})
    assert render_objects(objects, [live_secret], create_config(f"data.{key}")) == [live_secret, objects[1]]


def test_preserved_copy_of_replaced_value_is_accepted():
    secret, live_secret = (create_secret(a=value, url=f"db://app:{value}@db") for value in ("x7Kq9ZpL", "live"))
    assert render_objects([secret], [live_secret], create_config("data.a", "data.url")) == [live_secret]


def test_copy_of_replaced_value_is_kept_without_validation():
    secret = create_secret(a="x7Kq9ZpL", url="db://app:x7Kq9ZpL@db")
    objects = render_objects([secret], [create_secret(a="live")], create_config("data.a", validate=False))
    assert objects == [create_secret(a="live", url="db://app:x7Kq9ZpL@db")]


def test_command_that_replaces_preserved_object_fails():
    config = [create_config("data.a"), postrender.PipeThrough("sed s/Secret/ConfigMap/")]
    with pytest.raises(postrender.PostrenderError, match="put that config after the command"):
        render_objects([create_secret(a="new")], [], config)


def test_diff_names_entry_and_redacts_live_value(tmp_path):
    write_files(tmp_path, {"live.yaml": create_secret(a="hunter2")})
    manifests = yaml.safe_dump(create_secret(string_data={"a": "new"}))
    text = postrender.diff_config(manifests, create_config("data.a"), objects=["live.yaml"]).to_text()
    assert "preserve[0]" in text
    assert "hunter2" not in text


def test_post_renderer_keeps_value_from_objects(helm, tmp_path):
    write_files(tmp_path, {"postrender.yaml": create_config("data"), "live.yaml": create_secret(password="live")})
    if helm.endswith("3"):
        flags = [f"--post-renderer={COMMAND[0]}", *(f"--post-renderer-args={item}" for item in COMMAND[1:])]
    else:
        run_cli("install-plugin")
        flags = ["--post-renderer=postrender"]
    flags.append("--post-renderer-args=--objects=live.yaml")
    output = run_command(helm, "template", "shop", write_chart(tmp_path, RANDOM_SECRET), *flags).stdout
    assert load_objects(output)[0]["stringData"] == {"password": "live"}


def test_second_deploy_keeps_secret_and_checksum(helm, namespace, tmp_path):
    workload = create_deployment(annotations={"checksum/secret": "a{{ randAlpha 16 }}"})
    workload["spec"]["paused"] = True  # The test cluster has no controllers, and Helm does not wait for these.
    chart = write_chart(tmp_path, RANDOM_SECRET + "---\n" + yaml.safe_dump(workload))
    config = [create_config("data.password"), create_config(CHECKSUM_PATH, kind="Deployment")]
    release, states = postrender.Release("shop", chart, config, cluster=postrender.Cluster(namespace)), []
    for _ in range(2):
        release.deploy()
        secret, workload = get_live_object("secret", "db", namespace), get_live_object("deployment", "web", namespace)
        states.append((secret["data"], workload["spec"]["template"]))
    assert states[0] == states[1]


def test_apply_reads_from_overriding_namespace(namespace):
    run_command("kubectl", "create", "namespace", namespace)
    for value in ("first", "second"):
        manifests = yaml.safe_dump(create_secret(namespace="other", a=value, b=value))
        postrender.apply(manifests=manifests, config=create_config("data.a"), cluster=postrender.Cluster(namespace))
    assert get_live_object("secret", "db", namespace)["data"] == encode_values(a="first", b="second")


def test_forbidden_lookup_fails(namespace, monkeypatch):
    monkeypatch.setenv("HELM_KUBEASUSER", "nobody")
    manifests = yaml.safe_dump(create_secret(a="new"))
    with pytest.raises(postrender.PostrenderError, match=r"preserve\[0\]: cannot read the live objects: .*forbidden"):
        postrender.apply(manifests=manifests, config=create_config("data.a"), cluster=postrender.Cluster(namespace))
