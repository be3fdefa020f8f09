"""`check` on Flux's own objects, in a repository that does not have their CRDs."""

import pytest

import postrender
from tests.support import commit_files, create_helm_release
from tests.support.repositories import create_flux_kustomization, create_local_release, create_object

pytestmark = pytest.mark.filterwarnings("ignore::postrender.PostrenderWarning")
KUSTOMIZATION = create_flux_kustomization("apps", "apps")


def list_violation_paths(text):
    return [finding.diagnostic.path for finding in postrender.check(text.encode(), no_render=True).violations]


@pytest.mark.parametrize(
    ("text", "expected_paths"),
    [
        (KUSTOMIZATION, []),
        (KUSTOMIZATION.replace("prune:", "prnue:"), ["spec.prnue"]),
        (KUSTOMIZATION.replace("prune: true", "prune: 'true'"), ["spec.prune"]),
        (KUSTOMIZATION.replace("prune: true", "prune: ${PRUNE}"), []),
        (KUSTOMIZATION.replace("kind: Kustomization", "kind: Kustomisation"), ["kind"]),
        (KUSTOMIZATION.replace("fluxcd.io", "fluxcd.oi"), ["apiVersion"]),
        (create_object("helm.toolkit.fluxcd.io/v2", "HelmRepository", "charts"), ["apiVersion"]),
        (create_object("helm.fluxcd.io/v1", "HelmRelease", "web"), []),
        (create_flux_kustomization("apps", "apps", fieldOfLaterVersion=1), []),
        (create_helm_release("web", valuse={}), ["spec.valuse"]),
    ],
    ids=[
        "valid",
        "field",
        "boolean",
        "placeholder",
        "kind",
        "group",
        "other-group",
        "flux-1",
        "new-field",
        "release-field",
    ],
)
def test_misspelled_name_or_wrong_boolean_is_a_violation(text, expected_paths):
    assert list_violation_paths(text) == expected_paths


@pytest.mark.parametrize(
    ("api_version", "kind", "is_valid"),
    [
        ("source.toolkit.fluxcd.io/v1", "GitRepository", True),
        ("source.toolkit.fluxcd.io/v1beta2", "GitRepository", True),
        ("source.toolkit.fluxcd.io/v2beta1", "GitRepository", True),
        ("source.toolkit.fluxcd.io/${VERSION}", "GitRepository", True),
        ("notification.toolkit.fluxcd.io/v1", "Alert", True),
        ("source.toolkit.fluxcd.io/v9", "GitRepository", False),
        ("source.toolkit.fluxcd.io/v1beta3", "GitRepository", False),
        ("source.toolkit.fluxcd.io/v1.0", "GitRepository", False),
        ("helm.toolkit.fluxcd.io/v1", "HelmRelease", False),
    ],
)
def test_version_is_a_violation_unless_known_or_next(api_version, kind, is_valid):
    assert list_violation_paths(create_object(api_version, kind, "a")) == ([] if is_valid else ["apiVersion"])


def test_version_that_a_crd_serves_is_valid():
    version = {"name": "v9", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    names = {"kind": "GitRepository", "plural": "gitrepositories"}
    spec = {"group": "source.toolkit.fluxcd.io", "names": names, "scope": "Namespaced", "versions": [version]}
    name = "gitrepositories.source.toolkit.fluxcd.io"
    crd = create_object("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec)
    assert list_violation_paths(crd + create_object("source.toolkit.fluxcd.io/v9", "GitRepository", "a")) == []


def create_renamed_source_files(sync_name):
    spec = {"sync": {"kind": "GitRepository", "name": sync_name, "path": "entry"}}
    return {
        "entry/a.yaml": create_flux_kustomization("apps", "apps", sourceRef={"kind": "GitRepository", "name": "home"}),
        "apps/flux.yaml": create_object("fluxcd.controlplane.io/v1", "FluxInstance", "flux", spec=spec),
    }


def test_root_source_that_nested_instance_names_is_the_working_tree(tmp_path):
    commit_files(tmp_path, create_renamed_source_files("home"))
    result = postrender.check("entry")
    assert (result.is_valid, result.object_count) == (True, 2)


def test_source_that_nested_instance_does_not_name_is_a_violation(tmp_path):
    commit_files(tmp_path, create_renamed_source_files("other"))
    assert [finding.diagnostic.path for finding in postrender.check("entry").violations] == ["spec.sourceRef"]


def test_failed_release_is_named_once(tmp_path):
    commit_files(tmp_path, create_local_release("web", '{{ fail "broken" }}'))
    (failure,) = postrender.check("entry").failures
    assert str(failure).count("HelmRelease shop/web") == 1


def test_text_that_resembles_a_stand_in_is_validated():
    service = create_object("v1", "Service", "web", spec={"type": "my-stand-in-proxy", "ports": [{"port": 80}]})
    assert list_violation_paths(service) == ["spec.type"]
