"""Targets for what Flux repositories, charts and their sources contain."""

import contextlib
import gzip
import json
import os
from unittest.mock import patch

import postrender
from postrender import PostrenderError, render
from postrender.config.remote import GitLocation
from postrender.core.kube_version import parse_kube_version
from postrender.core.origin import Origin
from postrender.flux import artifact_generator
from postrender.gotemplate.budget import TemplateBudget
from postrender.gotemplate.dialects import HELM_DIALECT, RESOURCE_SET_DIALECT
from postrender.gotemplate.template import GoTemplate
from postrender.gotemplate.values import convert_data
from postrender.helm import semver
from postrender.helm.values.assignments import apply_assignments
from postrender.oci.challenges import parse_challenges
from postrender.tools.kuberc import isolate_kuberc
from postrender.tools.proxies import find_proxy
from postrender.vfs import archives, helmignore, sourceignore
from postrender.vfs.file_tree import TreeFile, create_tree
from scripts.fuzz_targets import POD, register_target, suppress_errors, write_file
from scripts.template_generator import VALUES, TemplateGenerator


@register_target("${A:-${A}x} $$ ${A%[a-z]} ${A#[!x]} ${A/./$$}", "'a': [no, 0644] # c")
def fuzz_flux_variables(text: str) -> None:
    config = {"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": "a"}}
    pod = json.dumps({"kind": "X", "metadata": {"name": "a"}, "a": [text, "${B}", "x\n${B}"], text[:9]: 1})
    render(pod, {**config, "spec": {"postBuild": {"substitute": {"A": "a.b/é", "B": text}}}})


@register_target(
    "spec: {containers: [{name: a, args: [c], ports: [{containerPort: 1}]}, {$patch: replace}], text: null}"
)
def fuzz_flux_merges(text: str) -> None:
    entry = {"target": {"kind": "Pod"}, "patch": f"kind: Pod\nmetadata: {{name: a}}\n{text}"}
    render(f"apiVersion: v1\n{POD}", [{"kustomize": {"patches": [entry]}}])


@register_target("a/**/*.yaml\n!a/[b-c]/\n", "a/{name}/{x,y}", "v1.2.3-a+b")
def fuzz_patterns(text: str) -> None:
    """Use `text` as an ignore file, an ArtifactGenerator's glob, and a version."""
    names = (".helmignore", ".sourceignore", "a/b.yaml", "a/c/d.tgz", "templates/e")
    files = create_tree({name: TreeFile("", name, text.encode()) for name in names}, "")
    assert semver.normalize_version(semver.normalize_version(text)) == semver.normalize_version(text)
    list(sourceignore.apply_sourceignore(files, text).walk())
    artifact_generator.expand_path_pattern([{"name": text}], text, files)
    artifact_generator.assemble_artifact([{"from": "@s/**", "to": "@artifact/", "exclude": [text]}], {"s": files}, "")
    list(helmignore.iter_chart_files(files))
    artifact_generator.assemble_artifact([{"from": f"@s/{text}", "to": f"@artifact/{text}"}], {"s": files}, "")


@register_target("../a", "0000644")
def fuzz_archive(text: str) -> None:
    """Unpack a valid archive in which `text` overwrites some header bytes."""
    tar = bytearray(gzip.decompress(archives.pack_archive({"a/b": b"c", "a/" + "d" * 120: b"e"})))
    offset = 20 * len(text) % 1536
    tar[offset : offset + len(text.encode())] = text.encode()
    assert not any(name.startswith(("/", "../")) for name in archives.unpack_archive(gzip.compress(tar)))


@register_target("a[0].b={1,2},c\\.d=null")
def fuzz_assignments(text: str) -> None:
    apply_assignments({"a": [{}]}, text)


@register_target("git::https://u:p@example.com/a/b.git//c?ref=v1&timeout=1m", "git@example.com:a/b")
def fuzz_urls(text: str) -> None:
    GitLocation(text)


@register_target(
    *(text for seed in range(200) if len(text := TemplateGenerator(seed).generate_template()) < 400),
    *(f"{{{{ {TemplateGenerator(seed).create_pipeline('any', 1)} }}}}" for seed in range(600)),
    '<< get inputs "a" | default "É & b" | slugify >><<- toYaml (fromJson "[1e999, NaN]") >>',
    '{{ block "a" .zones }}{{ template "a" }}{{ end }}',
)
def fuzz_templates(text: str) -> None:
    dialect = RESOURCE_SET_DIALECT if text.startswith("<<") else HELM_DIALECT
    GoTemplate(text, Origin("template"), dialect, TemplateBudget()).render(convert_data(VALUES, float))


@register_target(
    "inputs: [{a: b}], inputStrategy: {name: Permute}, inputsFrom: [{name: b}], "
    "resources: [{apiVersion: v1, kind: X, metadata: {name: 'a<< inputs.id >>'}}]|[{id: 1, a: [.nan, 2001-01-01]}]",
    "inputsFrom: [{selector: {matchLabels: {a: b}, matchExpressions: [{key: a, operator: In, values: [b]}]}}], "
    "steps: [{name: a, resourcesTemplate: '{apiVersion: v1, kind: X, metadata: {name: << inputs.a >>}}'}]|[{a: b}]",
    "commonMetadata: {labels: {a: b}}, resources: [{apiVersion: v1, kind: ConfigMap, "
    "metadata: {name: a, annotations: {fluxcd.controlplane.io/copyFrom: a/b}}}]|[]",
)
def fuzz_resource_sets(text: str) -> None:
    """Expand a ResourceSet. `text` is the fields of its spec, then `|`, then a file for `--inputs`."""
    spec, _, input_sets = text.partition("|")
    header = "---\napiVersion: fluxcd.controlplane.io/v1\nmetadata: {name: %s, namespace: a, labels: {a: b}}\n"
    manifests = f"{header % 'b'}kind: ResourceSetInputProvider\n{header % 'a'}kind: ResourceSet\nspec: {{{spec}}}\n"
    path, inputs = write_file("repository/a.yaml", manifests), {"a/b": write_file("inputs.yaml", input_sets)}
    postrender.template(path.parent, no_charts=True, inputs=inputs)


@register_target(
    'Basic realm="a", Bearer realm="https://b/\\"c",service=d',
    "http://a:c@b.example:3128/",
    "*.example, 10.0.0.0/8, [fd00::1]:443, a.example:443",
    "kind: Preference\ncredentialPluginPolicy: DenyAll\naliases: [{name: a}]\n---\n",
    "v1.35.2-eks-1",
)
def fuzz_client_settings(text: str) -> None:
    """Use `text` as a WWW-Authenticate header, a proxy, NO_PROXY, a kuberc and a version. Nothing is contacted."""
    parse_challenges(text)
    variable = text.replace("\0", "")
    for proxy, exclusions in ((variable, ""), ("proxy.example", variable)):
        for host in ("a.example", "10.1.2.3", "[fd00::1]"):
            environment = {"https_proxy": proxy, "no_proxy": exclusions}
            with patch.object(os, "environ", environment), contextlib.suppress(PostrenderError):
                find_proxy(f"https://{host}/")
    with suppress_errors(), patch.object(os, "environ", {"KUBERC": str(write_file("kuberc", text))}), isolate_kuberc():
        pass
    parse_kube_version(text)
