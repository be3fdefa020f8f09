"""Targets for configs, and for the commands that write them."""

import json

import postrender
from postrender import PostrenderError, render
from scripts.fuzz_targets import POD, SECRET, register_target, suppress_errors, write_file


@register_target(
    "patches:\n- target: {kind: Pod}\n  patch: |\n    spec: {containers: [{name: a, $patch: delete}]}\n",
    "namespace: a\nlabels: [{pairs: {a: b}, fields: [{path: spec/a, create: true}]}]",
    "replicas: [{name: a, count: 1}]",
    "replacements: [{source: {fieldPath: spec.json}, targets: [{select: {}, options: {delimiter: a}}]}]",
    "apiVersion: kustomize.toolkit.fluxcd.io/v1\nspec: {postBuild: {substitute: {A: b}}, images: [{name: x}]}",
    "kind: HelmRelease\nspec: {postRenderers: [{kustomize: {secretGenerator: [{name: a, literals: [a=b]}]}}]}",
)
def fuzz_configs(text: str) -> None:
    render(POD, text + "\n")


@register_target("(a|b)+[c-d]{2}\\.?.*", " a in (b, c),!d,n>0,e!=f")
def fuzz_selectors(text: str) -> None:
    field = "labelSelector" if text.startswith(" ") else "name"
    render(POD, {"patches": [{"target": {field: text}, "patch": {"a": 1}}]})


@register_target(
    "/spec/containers/[name=a]/args/*",
    "/spec/text/a/1/b",
    "/spec/json/a/-",
    "spec.containers.[name=a].args.0",
    "spec.text.a.*",
)
def fuzz_paths(text: str) -> None:
    operation = {"op": ("add", "remove", "move", "replace")[len(text) % 4], "path": text, "from": "/kind", "value": 1}
    target = {"select": {}, "fieldPaths": [text], "options": {"create": len(text) % 2 == 0}}
    patches, replacements = [{"target": {}, "patch": [operation]}], [{"sourceValue": "v", "targets": [target]}]
    render(POD, {"patches": patches} if text.startswith("/") else {"replacements": replacements})


@register_target("${A:-${A}x} $$ ${A//./-} ${A:1:2} ${#A} ${A%%*.} ${A#[a-c]}", "[1, {a: 'b'}]")
def fuzz_variables(text: str) -> None:
    for substitute_all in (False, True):
        render(
            f"{POD}a: ${{B}}\n",
            {"commonAnnotations": {"a": text}},
            variables={"A": "a.b/é", "B": text},
            substitute_all=substitute_all,
        )


@register_target("spec.containers[0].args.0|$(A) $$ $(", "metadata.labels.[a]|$(A)")
def fuzz_var_references(text: str) -> None:
    variable = {"name": "A", "objref": {"kind": "Pod", "name": "a"}, "fieldref": {"fieldPath": text.partition("|")[0]}}
    render(POD, {"vars": [variable], "commonAnnotations": {"a": text}})


@register_target(
    "spec.containers[name=a][only].args[=*b]",
    'spec.containers[args=[b,"c"]].*',
    "/spec/containers/*/args/[flag=--a][after=--b]",
    'metadata.labels["a"]',
    "spec.text.a[b.c=d]",
    "stringData.password",
    "spec.containers.*.a",
)
def fuzz_conditions(text: str) -> None:
    """Use `text` as a path in each kind of condition, in an operation, and in `podFields`."""
    secret = f"kind: Secret\nmetadata: {{name: a}}\nstringData: {{password: {SECRET}}}\n"
    entries: list[dict[str, object]] = [
        {"when": [text], "unless": [{text: None}], "patch": [{"op": "remove", "path": text}]},
        {"expect": [{text: 1}], "patch": []},
        {"patch": [{"op": "add", "path": text, "value": 1}]},
    ]
    for entry in entries:
        for manifests in (POD, secret):
            with suppress_errors():
                render(manifests, {"patches": [{"target": {}, **entry}]})
    row = {"group": "a.example", "kind": "Pod", "fields": {"nodeSelector": text}}
    render(f"apiVersion: a.example/v1\n{POD}", {"podFields": [row], "pods": [{"merge": {"nodeSelector": {"a": "b"}}}]})


@register_target(r"(?im)^(a|\pL{1,2})[[:^alpha:]\d]*?$§\1\\", r"\Qa.\E\x{41}(?P<b>\s)\z§\0", "(?s:.)\\b§, ")
def fuzz_text_edits(text: str) -> None:
    """Edit a Secret's text. `text` is a pattern or a separator, then `§`, then the value."""
    pattern, _, value = text.partition("§")
    secret = json.dumps({"kind": "Secret", "metadata": {"name": "a"}, "stringData": {"a": f"a.A 1,\r\né {SECRET}\r\n"}})
    for fields in ({"op": "replaceText", "pattern": pattern}, {"op": "appendText", "separator": pattern}):
        with suppress_errors():
            render(
                secret, {"patches": [{"target": {}, "patch": [{"path": "/stringData/a", "value": value, **fields}]}]}
            )


_CONTAINERS = "[{name: a, image: 'x:1', args: [--b, c, --d=e], env: [{name: F, value: g}]}, {name: h, image: w}]"
_VALID_POD = f"apiVersion: v1\nkind: Pod\nmetadata: {{name: a}}\nspec: {{containers: {_CONTAINERS}}}\n"


@register_target(
    "patches:\n- target: {kind: Pod} # a\n  patch: |\n    - op: remove\n      path: /spec/containers/0/args/1\n",
    'patches:\r\n  - target: {}\r\n    patch: \'[{"op": "remove", "path": "/spec/containers/1"}]\'\r\n',
    "patches: [{target: {}, patch: {spec: {containers: [{name: a, args: [i]}]}}}]",
    '\ufeffimages:\n- &a {name: x, newTag: "2"}\n- name: w\n  newTag: >-\n    3',
    'patches:\n- target: {}\n  patch: "- {op: move, from: /spec/containers/0/env/0, path: /spec/containers/1/env/-}"',
)
def fuzz_guards(text: str) -> None:
    """Guard the config `text`. The result must be the same, and a second run must change nothing."""
    path = write_file("postrender.yaml", text)
    expected = render(_VALID_POD, path)
    try:
        postrender.guard(_VALID_POD, path, write=True)
        assert render(_VALID_POD, path) == expected and not postrender.guard(_VALID_POD, path).files
    except PostrenderError as error:
        raise AssertionError(error) from None


@register_target(_CONTAINERS, _CONTAINERS.replace("g}", "'${A} $$ [b]'}"), "[{name: h, image: w, args: ['a\n\n b']}]")
def fuzz_captures(text: str) -> None:
    """Capture the change between a pod and one with the containers `text`, in both directions."""
    edited = _VALID_POD.replace(_CONTAINERS, text)
    for old, new in ((_VALID_POD, edited), (edited, _VALID_POD)):
        with suppress_errors():
            config = postrender.capture(old, new, no_validate=True)
            assert not postrender.diff(render(old, config, no_validate=True), new).changes
