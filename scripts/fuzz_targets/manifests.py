"""Targets for the text of manifests and of the files beside them."""

import contextlib
import json
from unittest.mock import Mock

import postrender
from postrender import PostrenderError, render
from postrender.config.decryption import Decryptor
from postrender.core.origin import NO_ORIGIN
from postrender.image import lock, reference, search
from postrender.image.ini_spans import parse_ini_spans
from postrender.image.mirror import MirrorRules
from postrender.manifest import stream
from postrender.manifest.ciphertext import contains_ciphertext
from postrender.variables.command_line import read_variables
from postrender.yamltree import tree
from postrender.yamltree.parse import YamlError, parse_all
from postrender.yamltree.scalar_spans import ScalarSpan, parse_scalar_spans
from postrender.yamltree.types import Node
from scripts.fuzz_targets import POD, SECRET, register_target, suppress_errors, write_file


@register_target(
    POD,
    "---\n# c\nkind: X\na:\n- b: 'c'\n  d: |+\n    e\n  f: &g [1]\nh: *g\n...\n",
    '---\nkind: X\nb:\n  c: "d"\n  e: 1\n',
)
def fuzz_documents(text: str) -> None:
    input_stream = stream.parse_stream(text, "input")
    for resource in input_stream.resources:
        assert resource.document is not None
        if resource.original is resource.document.root and not resource.document.needs_rewrite:
            with contextlib.suppress(YamlError):
                parsed_documents = parse_all(resource.document.text.removesuffix("\n") + "\n")
                assert tree.is_equal(parsed_documents, [resource.root])
        resource.update(tree.set_item(resource.root, "added", "x"), NO_ORIGIN)
    try:
        reparsed_resources = stream.parse_stream(stream.format_stream(input_stream), "output").resources
    except PostrenderError as error:
        raise AssertionError(error) from None
    assert tree.is_equal([item.root for item in reparsed_resources], [item.root for item in input_stream.resources])


@register_target("--image=host:5000/a/b:1@sha256:" + "a" * 64, "redis:7")
def fuzz_images(text: str) -> None:
    mirrors = MirrorRules()
    mirrors.add("*", "m.example", NO_ORIGIN)
    pod = tree.set_path(
        stream.parse_stream(POD, "").resources[0].root, ("spec", "containers", 0), {"image": text, "args": [text]}
    )
    for occurrence in search.find_occurrences(pod):
        if mirrored := mirrors.rewrite_name(reference.split_reference(occurrence.image)[0]):
            assert mirrors.rewrite_name(mirrored[0]) is None


@register_target("version: 1\nimages:\n  docker.io/library/redis:7: sha256:" + "a" * 64)
def fuzz_locks(text: str) -> None:
    lock.parse_lock(text, "lock")


@register_target(
    'spec.containers[name=a].*|spec: {containers: [{name: a, image: y}], text: "a\\n```"}',
    "|---\nkind: Secret\nmetadata: {name: a}\ndata: {a: b}",
)
def fuzz_comparisons(text: str) -> None:
    """Diff two renders. `text` is a path to ignore, then `|`, then text to append to the second render."""
    ignored_path, _, appended_text = text.partition("|")
    report = postrender.diff(POD, POD + appended_text + "\n", ignore=[ignored_path] if ignored_path else [])
    assert bool(report.to_text()) and len(report.to_markdown()) <= 60_000
    json.dumps(report.changes)


@register_target(
    '[a.b]\nimage = "redis:7" # c\nimages = ["quay.io/a/b:1", \'c:2\']\nd = """\ne\n"""\n',
    "IMAGE_REPOSITORY=quay.io/a/b\r\nIMAGE_TAG=1\r\n; c",
    'a: {image: {repository: &b redis, tag: 7}}\nimage: >-\n  redis:7\n---\n- !c "quay.io/a/b:1"\n- *b',
    '\ufeff{"image": "redis:7", "a": "{\\"image\\": \\"b:1\\"}"}',
    "sh -c '${A:-b} $${C} ${#D}'",
)
def fuzz_embedded_text(text: str) -> None:
    """Search `text`, as YAML, JSON, TOML, INI or a script in a string, for images and placeholders."""
    _validate_spans([parse_ini_spans(text), parse_scalar_spans(text)], text)
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"a": text}}
    manifests, config = json.dumps(config_map, ensure_ascii=False), {"mirrors": [{"from": "*", "to": "m.example"}]}
    with suppress_errors():
        mirrored = render(manifests, config)
        assert render(mirrored, config) == mirrored
    render(f"apiVersion: v1\n{POD}", {"patches": [{"target": {}, "patch": {"metadata": {"annotations": {"a": text}}}}]})


def _validate_spans(node: Node, text: str) -> None:
    if isinstance(node, ScalarSpan):
        assert text[node.start : node.start + len(node)] == node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        _validate_spans(child, text)


_CIPHERTEXT = "ENC[AES256_GCM,data:YWJj,iv:YQ==,tag:YQ==,type:str]"


@register_target(
    f"a: [b, '{_CIPHERTEXT}']\nsops: {{mac: '{_CIPHERTEXT}'}}\n|a: [b, c]",
    json.dumps({"data": _CIPHERTEXT, "sops": {"mac": _CIPHERTEXT}}) + "|abc",
    f"A={_CIPHERTEXT}\nsops_mac={_CIPHERTEXT}\n|A=b\n",
    f"[a]\nb = {_CIPHERTEXT}\n\n[sops]\nmac = {_CIPHERTEXT}\n|[a]\nb = c\n",
    f"kind: Secret\ndata:\n  a: {_CIPHERTEXT}\nsops:\n  mac: a\n|kind: Secret\ndata: {{a: Yg==}}",
    'export A="b\\"" # c\nD=\'e\'',
)
def fuzz_encrypted_files(text: str) -> None:
    """Decrypt a file. `text` is the file, then `|`, then the output of sops. Also read it as a `--var-file`."""
    encrypted_text, _, plaintext = text.partition("|")
    contains_ciphertext(encrypted_text)
    for use_canaries in (False, True):
        decryptor = Decryptor(Mock(spec=["decrypt"], decrypt=lambda *_: plaintext.encode()))
        decryptor.secrets.use_canaries = use_canaries
        with suppress_errors():
            decryptor.decrypt_text(encrypted_text, "a")
        with suppress_errors():
            decryptor.decrypt_resources(stream.parse_stream(encrypted_text, "a").resources)
    read_variables([str(write_file("variables", encrypted_text))], [])


@register_target(
    'data: {a: \'x §\', b: \'{"kind": "Secret", "stringData": {"a": "§"}}\'}',
    "spec: {containers: [{name: a, args: [--password=§, 'a://b:§@c'], env: [{name: TOKEN, value: §}]}]}",
    "data:\n  a: |\n    [b]\n    password = '§' # c\n  d: |\n    - {op: add, path: /data/a, value: §}",
)
def fuzz_redaction(text: str) -> None:
    """Diff an object whose fields are `text`, in which each `§` is a Secret's value."""
    secret = f"kind: Secret\nmetadata: {{name: a}}\nstringData: {{password: {SECRET}}}\n"
    old = f"{secret}---\nkind: X\nmetadata: {{name: a}}\n"
    with contextlib.suppress(PostrenderError):  # A syntax error in an object that is no Secret may quote it.
        report = postrender.diff(old, f"{old}{text.replace('§', SECRET)}\n")
        assert SECRET not in report.to_text() + report.to_markdown() + json.dumps(report.changes)


@register_target(
    '{"properties": {"spec": {"$ref": "#/a"}}, "a": {"required": ["a"], "additionalProperties": false}}|',
    '{"properties": {"spec": {"properties": {"a": {"type": ["array", "null"], "items": {"enum": [1], "format": "byte"}'
    ', "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["b"], "default": 1}}}}}|',
    '{"properties": {"spec": {"allOf": [{"oneOf": [{"type": "integer"}, {"type": "string"}]}]}}}|spec: 1.5',
    "{}|---\napiVersion: v1\nkind: Pod\nmetadata: {name: a, name: &b b}\n"
    "spec: {containers: [{name: *b, image: c, ports: [{containerPort: 1}], resources: {limits: {cpu: 1e3}}}]}",
)
def fuzz_checks(text: str) -> None:
    """Validate a custom resource. `text` is its JSON Schema, then `|`, then text to append to the resource."""
    schema, _, appended_text = text.partition("|")
    directory = write_file("schemas/a.example/x_v1.json", schema).parent.parent
    fields = appended_text or "spec: {a: [{b: 1}, {b: 1}, c, null], d: 1}"
    postrender.check(f"apiVersion: a.example/v1\nkind: X\nmetadata: {{name: a}}\n{fields}\n", schemas=directory)
