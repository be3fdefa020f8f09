"""Skipping entries by their source text does not change the sensitive values that a scan finds."""

import itertools
import textwrap

import pytest

from postrender.comparison.sensitive_lookup import SensitiveLookup
from postrender.manifest import credentials
from postrender.manifest.sensitive import SensitiveValues
from postrender.manifest.stream import parse_stream
from postrender.yamltree.parse import parse_all

VALUE = "correct-horse"
HEADERS = {
    "object": "apiVersion: example.com/v1\nkind: App\nmetadata:\n  name: a\nspec:\n  outer:\n",
    "release": "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata:\n  name: a\nspec:\n  values:\n",
}
FIELDS = [
    f"password: {VALUE}",
    f"password:\n  inner: {VALUE}\n  pw: {VALUE}",
    f'"\\x70assword": {VALUE}',
    f"env:\n- name: DB_PW\n  value: {VALUE}",
    f"args:\n- --pin\n- {VALUE}",
    f"command:\n- --pin\nargs:\n- {VALUE}",
    f"image: ['-token', {VALUE}]",
    f"url: postgres://app:{VALUE}@db/app",
    f"item:\n  kind: # Why.\n    Secret\n  data:\n    a: {VALUE}",
    f"stringData:\n  a: {VALUE}",
    f"edits:\n- op: add\n  path: /data/a\n  value: {VALUE}",
    f'patch: \'[{{"op": "add", "path": "/data/a", "value": "{VALUE}"}}]\'',
    f'text: "kind: Secret\\ndata: {{a: {VALUE}}}"',
]
# The source text of these does not contain the value verbatim.
ESCAPED_FIELDS = [
    f"env:\n- name: DB_PASSWORD\n  value: {scalar}"
    for scalar in (
        '"correct\\x2dhorse"',
        '"correct-\\\n    horse"',
        '"a1\\/b2\\tc3"',
        "'it''s 4you'",
        ">-\n    two\n    l1nes",
        "äöü",
    )
] + ["item:\n  kind: Secret\n  data:\n    not a key: a"]


def scan_object(root, secret_values, includes_literals):
    result = SensitiveValues(secret_values, includes_literals=includes_literals).scan_object(root)
    return result.scalars, result.keys, result.secret_data, result.credentials


@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize("fields", FIELDS)
@pytest.mark.parametrize("secret_values", [set(), {VALUE}], ids=["no Secrets", "a Secret"])
@pytest.mark.parametrize("includes_literals", [False, True])
def test_scan_of_source_text_equals_scan_of_parsed_tree(header, fields, secret_values, includes_literals):
    text = HEADERS[header] + "    nested:\n" + textwrap.indent(fields, " " * 6) + "\n"
    expected = scan_object(parse_all(text)[0], secret_values, includes_literals)
    assert scan_object(parse_stream(text, "input").resources[0].root, secret_values, includes_literals) == expected
    assert expected[0] or not secret_values


@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize("fields", FIELDS + ESCAPED_FIELDS)
def test_lookup_of_one_text_finds_what_a_complete_scan_finds(header, fields):
    text = HEADERS[header] + "    nested:\n" + textwrap.indent(fields, " " * 6) + "\n"
    scalars, keys, _, _ = scan_object(parse_all(text)[0], {VALUE}, includes_literals=True)
    assert scalars
    for (key, value), redaction in scalars.items():
        lookup = SensitiveLookup(parse_stream(text, "input").resources[0].root, {VALUE})
        assert lookup.find_redaction(key, value) == redaction
        assert lookup.keys == keys


def test_lookup_of_many_texts_finds_each_of_them():
    values = [f"generated-{index}x" for index in range(20)]
    variables = "".join(f"    - name: P{index}_TOKEN\n      value: {value}\n" for index, value in enumerate(values))
    lookup = SensitiveLookup(parse_stream(f"{HEADERS['object']}    env:\n{variables}", "input").resources[0].root, ())
    assert all(lookup.find_redaction("value", value) for value in values)


@pytest.mark.parametrize("option", ["--password", '"--password"', ">-\n      --password", '"--pass\\x77ord"'])
def test_lookup_of_literal_after_credential_option_finds_it(option):
    text = f"{HEADERS['object']}    args:\n    - {option}\n    - l1teral\n    - other\n"
    lookup = SensitiveLookup(parse_stream(text, "input").resources[0].root, ())
    assert lookup.find_redaction("args", "l1teral") and not lookup.find_redaction("args", "other")


def test_each_credential_name_has_a_hint():
    words = """pass passwd passphrase pw pwd pin dsn psk salt creds credential authorization auth dockerconfigjson token
        tokens apikey key keys secret env vars base api client value file name""".split()
    names = ["_".join(parts) for length in (1, 2, 3) for parts in itertools.product(words, repeat=length)]
    accepted_names = [name for name in names if credentials.is_credential_name(name, is_in_secret=True)]
    assert accepted_names
    assert all(map(credentials.may_contain_credential, accepted_names))
