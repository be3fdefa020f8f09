"""`check` on the entry of a Flux repository."""

import pytest
import yaml

import postrender
from tests.support import create_config_map, create_helm_release, only_helm_4
from tests.support.repositories import ROOT_SOURCE, create_flux_kustomization, create_working_tree

pytestmark = pytest.mark.filterwarnings("ignore::postrender.PostrenderWarning")
SERVICE = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec:\n  ports:\n    - port: %s\n"


@pytest.fixture
def check_files(tmp_path):
    def run_check(entry, files, **options):
        create_working_tree(tmp_path, {"entry/flux.yaml": entry, **files})
        return postrender.check("entry", **options)

    return run_check


def create_release(name="web", **spec):
    chart = {"spec": {"chart": "chart", "sourceRef": {**ROOT_SOURCE, "namespace": "flux-system"}}}
    return create_helm_release(name, chart=chart, **spec)


def create_chart(template):
    return {"chart/Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}", "chart/templates/all.yaml": template}


def list_messages(result):
    return [finding.diagnostic.message for finding in result.violations]


def test_violation_names_file_line_and_owner(check_files):
    result = check_files(create_flux_kustomization("apps", "apps"), {"apps/web.yaml": SERVICE % "http"})
    assert list(map(str, result.violations)) == [
        "apps/web.yaml:6: Service web: spec.ports[0].port: must be an integer, not a string "
        "(in Kustomization flux-system/apps)"
    ]


def test_key_is_unchanged_when_object_moves(check_files):
    entry = create_flux_kustomization("apps", "apps")
    texts = (SERVICE % "http", f"{create_config_map()}---\n{SERVICE % 'http'}")
    first, second = (check_files(entry, {"apps/web.yaml": text}).violations[0] for text in texts)
    assert first.key == second.key
    assert str(first) != str(second)


def test_failed_kustomization_is_not_valid(check_files):
    result = check_files(create_flux_kustomization("apps", "absent"), {})
    assert (result.is_valid, result.violations, len(result.failures)) == (False, [], 1)


def test_no_render_follows_no_kustomization(check_files):
    assert check_files(create_flux_kustomization("apps", "absent"), {}, no_render=True).is_valid


def test_stand_in_for_variable_is_valid(check_files):
    post_build = {"substituteFrom": [{"kind": "ConfigMap", "name": "absent"}]}
    entry = create_flux_kustomization("apps", "apps", postBuild=post_build)
    assert check_files(entry, {"apps/web.yaml": SERVICE % "${PORT}"}).is_valid


def test_object_in_two_kustomizations_is_reported(check_files):
    entry = create_flux_kustomization("a", "apps") + create_flux_kustomization("b", "apps")
    assert list_messages(check_files(entry, {"apps/web.yaml": SERVICE % 80})) == [
        "the object has two owners, Kustomization flux-system/a and Kustomization flux-system/b; remove it from one"
    ]


@pytest.mark.parametrize(
    "spec",
    [
        {"targetNamespace": "other"},
        {"kubeConfig": {"secretRef": {"name": "other"}}},
        {"commonMetadata": {"annotations": {"kustomize.toolkit.fluxcd.io/ssa": "IfNotPresent"}}},
    ],
    ids=str,
)
def test_object_that_second_kustomization_does_not_overwrite_is_valid(spec, check_files):
    entry = create_flux_kustomization("a", "apps") + create_flux_kustomization("b", "apps", **spec)
    assert check_files(entry, {"apps/web.yaml": SERVICE % 80}).is_valid


def test_two_cluster_directories_are_checked_separately(tmp_path):
    files = {f"{name}/flux.yaml": create_flux_kustomization("apps", "apps", namePrefix=name) for name in ("a", "b")}
    create_working_tree(tmp_path, {**files, "apps/web.yaml": SERVICE % 80})
    result = postrender.check("a", "b")
    assert (result.is_valid, result.object_count) == (True, 4)


def test_dependency_that_names_nothing_is_reported(check_files):
    entry = create_flux_kustomization("apps", "apps", dependsOn=[{"name": "flux-system"}, {"name": "infar"}])
    files = {"apps/web.yaml": SERVICE % 80, "infra/a.yaml": create_config_map()}
    assert list_messages(check_files(entry + create_flux_kustomization("infra", "infra"), files)) == [
        "there is no Kustomization flux-system/infar, so Flux waits indefinitely; did you mean 'infra'?"
    ]


def test_dependency_that_failed_kustomization_may_have_is_a_warning(check_files):
    result = check_files(create_flux_kustomization("apps", "absent", dependsOn=[{"name": "infra"}]), {})
    assert [finding.diagnostic.level for finding in result.findings] == ["warning"]


def test_missing_source_of_kustomization_is_reported_once(check_files):
    result = check_files(create_flux_kustomization("apps", ".", sourceRef={"kind": "GitRepository", "name": "x"}), {})
    assert "there is no GitRepository flux-system/x" in list_messages(result)[0]
    assert result.failures == []


def test_missing_source_of_release_is_reported_without_charts(check_files):
    result = check_files(create_helm_release(chartRef={"kind": "OCIRepository", "name": "web"}), {}, no_charts=True)
    assert list_messages(result) == ["there is no OCIRepository shop/web; add it, or pass --source shop/web=PATH"]


@only_helm_4
def test_violation_in_chart_names_release_and_template(check_files, helm):
    (finding,) = check_files(create_release(), create_chart(SERVICE % "http")).violations
    assert str(finding.diagnostic.origin) == "entry/flux.yaml:2: web/templates/all.yaml"
    assert finding.owner == "HelmRelease shop/web"


@only_helm_4
def test_object_in_two_releases_is_reported(check_files, helm):
    result = check_files(create_release("a") + create_release("b"), create_chart(SERVICE % 80))
    assert "two owners, HelmRelease shop/a and HelmRelease shop/b" in list_messages(result)[0]


@only_helm_4
def test_zero_that_chart_computes_from_stand_in_is_a_warning(check_files, helm):
    release = create_release(valuesFrom=[{"kind": "Secret", "name": "absent", "valuesKey": "a", "targetPath": "port"}])
    result = check_files(release, create_chart(SERVICE % "{{ int .Values.port }}"))
    assert [finding.diagnostic.level for finding in result.findings] == ["warning"]


@only_helm_4
@pytest.mark.parametrize("expression", [".Values.password", ".Values.password | upper", ".Values.password | trunc 9"])
def test_value_from_secret_is_redacted(expression, check_files, helm):
    metadata = {"name": "values", "namespace": "shop"}
    data = {"values.yaml": "password: swordfish-42\n"}
    secret = yaml.safe_dump({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})
    release = create_release(valuesFrom=[{"kind": "Secret", "name": "values"}])
    template = SERVICE % f"http\n      name: {{{{ {expression} }}}}\n  {{{{ {expression} }}}}: 1"
    result = check_files(secret + release, create_chart(template))
    assert result.violations
    assert "swordfish" not in str([finding.to_dict() for finding in result.findings]).lower()


def test_violation_that_two_clusters_share_is_reported_once(tmp_path):
    files = {f"{name}/flux.yaml": create_flux_kustomization("apps", "apps") for name in ("a", "b")}
    create_working_tree(tmp_path, {**files, "apps/web.yaml": SERVICE % "http"})
    assert len(postrender.check("a", "b").violations) == 1


def create_resource_set(**spec):
    header = {"apiVersion": "fluxcd.controlplane.io/v1", "kind": "ResourceSet"}
    return yaml.safe_dump({**header, "metadata": {"name": "apps", "namespace": "shop"}, "spec": spec})


def test_resource_set_dependency_is_reported_only_for_flux_kind(check_files):
    dependencies = [
        {"apiVersion": "v1", "kind": kind, "name": "a", "namespace": "b"} for kind in ("Secret", "ResourceSet")
    ]
    entry = create_resource_set(dependsOn=dependencies, resources=[yaml.safe_load(SERVICE % 80)])
    (message,) = list_messages(check_files(entry, {}))
    assert message.startswith("there is no ResourceSet b/a")


def test_resource_set_that_is_not_expanded_is_an_omission(check_files):
    entry = create_resource_set(inputsFrom=[{"name": "absent"}], resources=[yaml.safe_load(SERVICE % 80)])
    assert check_files(entry, {}).omissions == ["the objects of ResourceSet shop/apps"]
