"""Redaction by position: Secrets in any form, and values under a credential's name."""

import json

import pytest
import yaml

import postrender
from postrender.manifest.canary_redaction import redact_error
from tests.support import create_config_map, create_helm_release


def create_secret(**fields):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, **fields}


def create_object(kind, **spec):
    return {"apiVersion": "example.org/v1", "kind": kind, "metadata": {"name": "outer"}, "spec": spec}


def format_reports(old, new):
    """Return every format of the diff between the objects `old` and `new`."""
    streams = (yaml.safe_dump_all([yaml.safe_load(create_config_map()), *objects]) for objects in (old, new))
    report = postrender.diff(*streams, full=True)
    return report.to_text() + report.to_markdown() + json.dumps(report.changes)


def create_patch(patch, **target):
    return create_object("Kustomization", patches=[{"patch": yaml.safe_dump(patch), "target": target}])


SECRET_FORMS = {
    "misspelt field": lambda value: create_secret(stringdata={"entry": value}),
    "misspelt kind": lambda value: create_secret(kind="secret", data={"entry": value}),
    "field in metadata": lambda value: create_secret(metadata={"name": "login", "data": {"entry": value}}),
    "field in labels": lambda value: create_secret(metadata={"name": "login", "labels": {"data": {"entry": value}}}),
    "entry at top level": lambda value: create_secret(data=None, entry=value),
    "annotation": lambda value: create_secret(metadata={"name": "login", "annotations": {"entry": value}}),
    "list of entries": lambda value: create_secret(data=[{"name": value}]),
    "key inside a value": lambda value: create_secret(stringData={"entry": {value: True}}),
    "no space after colon": lambda value: create_secret(stringData={f"entry:{value}": None}),
    "List": lambda value: {"kind": "List", "items": [create_secret(data={"entry": value})]},
    "Crossplane": lambda value: create_object("Object", forProvider={"manifest": create_secret(data={"entry": value})}),
    "extraObjects": lambda value: yaml.safe_load(
        create_helm_release(values={"extraObjects": [create_secret(data={"a": value})]})
    ),
    "YAML text": lambda value: create_object("File", text=yaml.safe_dump(create_secret(data={"entry": value}))),
    "JSON text": lambda value: create_object("File", text=json.dumps(create_secret(data={"entry": value}))),
    "template text": lambda value: create_object("File", text=f"{{{{ if . }}}}\nkind: Secret\ndata:\n  a: {value}\n"),
    "merge patch": lambda value: create_patch({"data": {"entry": value}}, kind="Secret"),
    "JSON patch": lambda value: create_patch([{"op": "add", "path": "/data/entry", "value": value}], kind="Secret"),
    "values patch": lambda value: create_patch([{"op": "add", "path": "/spec/values/password", "value": value}]),
}


@pytest.mark.parametrize("form", SECRET_FORMS)
def test_secret_in_any_form_is_redacted_when_added_or_changed(form):
    old, new = (SECRET_FORMS[form](value) for value in ("qxa", "qxb"))
    reports = format_reports([], [new]) + format_reports([old], [new])
    assert "qx" not in reports
    assert reports.count("***") >= 6


def test_secret_identity_labels_type_and_key_names_are_shown():
    secret = create_secret(
        metadata={"name": "login", "labels": {"tier": "gold"}}, type="Opaque", data={"entry": "eA=="}
    )
    reports = format_reports([], [create_object("Object", manifest=secret)])
    assert [text for text in ("login", "tier: gold", "Opaque", "entry: ***") if text not in reports] == []


@pytest.mark.parametrize(
    "create_fields",
    [
        lambda value: {"env": [{"name": "DB_PASSWORD", "value": value}]},
        lambda value: {"env": [{"name": "PGPASSWORD", "value": value}]},
        lambda value: {"args": [f"--api-token={value}"]},
        lambda value: {"args": ["--password", value]},
        lambda value: {"url": f"postgres://app:{value}@db/app"},
        lambda value: {"config": f"host = db\npassword = {value}\n"},
        lambda value: {"clientSecret": value},
    ],
)
def test_short_secret_value_under_credential_name_is_redacted(create_fields):
    old, new = (
        [create_secret(stringData={"entry": value}), create_object("App", **create_fields(value))]
        for value in ("qxa", "qxb")
    )
    assert "qx" not in format_reports(old, new) + format_reports([], new)


def test_short_secret_value_under_ordinary_name_is_shown():
    objects = [create_secret(stringData={"database": "db"}), create_object("App", existingSecret="db", host="db")]
    reports = format_reports([], objects)
    assert "existingSecret: db" in reports
    assert "host: db" in reports


@pytest.mark.parametrize(
    "values",
    [
        {"auth": {"rootPassword": "qxa"}},
        {"secretKey": "qxa"},
        {"credentials": {"github": "qxa"}},
        {"env": [{"name": "API_KEY", "value": "qxa"}]},
        {"url": "redis://:qxa@cache"},
        {"config": "token: qxa\nport: 1\n"},
        {"config": "password = qxa qxb\n"},
        {"config": "password: |\n  qxa\n  qxb\nport: 1\n"},
        {"tls": {"key": "-----BEGIN EC PRIVATE KEY-----\nqxa\nqxb\n-----END EC PRIVATE KEY-----\n"}},
    ],
)
def test_inline_credential_is_redacted_without_a_secret(values):
    assert "qx" not in format_reports([], [yaml.safe_load(create_helm_release(values=values))])


@pytest.mark.parametrize(
    "values",
    [
        {"existingSecret": "db", "secretKey": "db-password"},
        {"secretName": "db", "passwordKey": "password", "tokenSecretKey": "token"},
        {"secret": {"enabled": True, "name": "db"}, "token": {"ttl": "1h"}},
        {"imagePullSecrets": [{"name": "registry"}], "tlsSecret": "web", "secrets": ["db"]},
        {"password": "${PASSWORD}", "tokenUrl": "https://example.org/token"},
        {"env": {"PASSWORD": {"valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}}},
        {"certificateRefs": [{"kind": "Secret", "name": "web", "group": ""}]},
    ],
)
def test_inline_reference_or_setting_is_shown(values):
    assert "***" not in format_reports([], [yaml.safe_load(create_helm_release(values=values))])


@pytest.mark.parametrize(
    ("canary_message", "expected"),
    [("key xyz is too short", "key *** is too short"), ("key x y is too short", "key *** is too short")],
)
def test_error_keeps_only_words_shared_with_canary_error(canary_message, expected):
    assert redact_error("key abc is too short", canary_message) == expected


def test_decoded_form_of_base64_secret_value_is_redacted():
    objects = [create_secret(stringData={"entry": "cXhhLXF4Yg=="}), create_object("App", note="uses qxa-qxb")]
    assert "note: uses ***" in format_reports([], objects)


@pytest.mark.parametrize(
    ("password", "argument"), [("qxa1", "-pqxa1"), ("qxab", "-pqxab"), ("qxa1b", "login+qxa1b+now")]
)
def test_short_password_inside_longer_word_is_redacted(password, argument):
    objects = [create_secret(stringData={"password": password}), create_object("App", args=[argument])]
    assert "qx" not in format_reports([], objects)


@pytest.mark.parametrize("password", ["qx", "qxwords", "Qxword", "73911"])
@pytest.mark.parametrize("template", ["%s", "redis-cli -a %s ping", "app:%s", "${LOGIN:-%s}", "app %s\nother\n"])
def test_short_password_as_whole_word_is_redacted_under_any_name(password, template):
    secret = create_secret(stringData={"password": password})
    old, new = ([secret, create_object("App", args=[text])] for text in ("other", template % password))
    assert password not in format_reports([], new) + format_reports(old, new) + format_reports(new, old)


def test_password_that_is_also_an_image_name_is_shown():
    objects = [create_secret(stringData={"password": "redis"}), create_object("App", image="redis:7", host="redis")]
    assert "host: redis" in format_reports([], objects)


def test_password_inside_hyphenated_word_is_shown():
    objects = [create_secret(stringData={"password": "admin"}), create_object("App", role="cluster-admin")]
    assert "role: cluster-admin" in format_reports([], objects)


@pytest.mark.parametrize(
    "create_fields",
    [
        lambda value: {"env": [{"name": "DB_PASSWORD", "value": value}]},
        lambda value: {"env": [{"name": "CLIENT_SECRET", "value": value}]},
        lambda value: {"env": [{"name": "WEBHOOK_SECRET", "value": f"{value}7f"}]},
        lambda value: {"env": [{"name": "DATABASE_URL", "value": f"postgres://app:{value}@db/app"}]},
        lambda value: {"args": [f"--api-token={value}", "--verbose"]},
        lambda value: {"args": ["--password", value]},
        lambda value: {"command": ["login", "--password"], "args": [value]},
        lambda value: {"command": ["sh", "-c", f"set -e\nPGPASSWORD={value} psql\n"]},
        lambda value: {"script": f"login --password '{value}'"},
    ],
)
def test_literal_credential_in_variable_or_option_is_redacted_without_a_secret(create_fields):
    old, new = ([create_object("App", **create_fields(value))] for value in ("qxa", "qxb"))
    assert "qx" not in format_reports(old, new) + format_reports([], new) + format_reports(old, [create_object("App")])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SECRET_NAME", "db1"),
        ("WEBHOOK_SECRET", "system/webhook-cert"),
        ("PASSWORD_FILE", "password.txt"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/var/run/key"),
        ("ALLOW_EMPTY_PASSWORD", "yes"),
        ("TOKEN", "$(OTHER)"),
        ("TOKEN", "$OTHER"),
    ],
)
def test_reference_or_setting_in_variable_or_option_is_shown(name, value):
    fields = {"env": [{"name": name, "value": value}], "args": [f"--{name.lower()}={value}"]}
    assert "***" not in format_reports([], [create_object("App", **fields)])


def test_word_after_option_in_prose_is_shown():
    assert "***" not in format_reports([], [create_object("App", note="The --token option is required")])
