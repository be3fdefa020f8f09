"""The check for a `dependsOn` that names a HelmRelease which the deploy does not include."""

import contextlib
import re
from dataclasses import replace
from functools import cache

from postrender.config.flux_objects import HELM_GROUP, is_helm_release
from postrender.core.error_text import ErrorText, combine_error_texts
from postrender.core.errors import InputError, MissingProgramError, PostrenderError, format_suggestion
from postrender.core.origin import NO_ORIGIN
from postrender.flux.deploy.rollout import is_skipped
from postrender.flux.helm_release import HelmRelease
from postrender.flux.repository import FluxRepository
from postrender.helm.client import Helm
from postrender.kustomize.flux_dialect import get_owner_labels
from postrender.manifest.files import is_manifest_name, parse_resources
from postrender.release.history import ReleaseHistory
from postrender.sources.checkout import Checkout
from postrender.tools.cluster_target import Cluster
from postrender.tools.kubectl import Kubectl
from postrender.tools.process import ProgramError

# The origin labels of these objects identify a release whose `releaseName` and `targetNamespace` are unknown.
_LABELED_KINDS = "deployments,statefulsets,daemonsets,cronjobs,services,serviceaccounts,configmaps,crds"
_VALID_NAME_PATTERN = r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?/[a-z0-9](?:[a-z0-9.-]{0,61}[a-z0-9])?"


def check_dependencies(releases: list[HelmRelease], repository: FluxRepository, helm: Helm, cluster: Cluster) -> None:
    """Raise for each dependency that is neither in `releases` nor installed. Only warn if its absence is explained."""
    selected_names = set(map(str, releases))
    unselected = [
        (release, name)
        for release in releases
        if not is_skipped(release)
        for name in release.dependencies
        if name not in selected_names
    ]
    if not unselected:
        return
    known_releases = {str(release): release for release in repository.list_unsorted_releases()}
    known_short_names = {release.name for release in known_releases.values()}
    is_incomplete = any(state.error for state in repository.kustomization_states.values())
    get_declarations = cache(lambda: _find_declarations(repository.checkout))

    @cache
    def get_warning(name: str) -> str | None:
        """Return "" if the dependency `name` is installed, the reason for its absence, or None if there is none."""
        try:
            if _is_installed(name, known_releases.get(name), helm, cluster):
                return ""
        except (ProgramError, MissingProgramError) as error:
            if isinstance(error, ProgramError) and "forbidden" not in str(error):
                raise
            return "is not part of this deploy, and kubectl or the permission to look for it in the cluster is missing"
        if name in known_releases:
            return "is not installed, and --release excludes it"
        short_name = name.partition("/")[2]
        # A kustomization may set the namespace, unless the paths already have that release in another namespace.
        keys = (name,) if short_name in known_short_names else (name, f"/{short_name}")
        if path := next(filter(None, map(get_declarations().get, keys)), ""):
            return f"is not installed, and is declared outside the given paths, in {path}"
        return "is not installed, and may be in a Kustomization that was not built" if is_incomplete else None

    errors = []
    for release, name in unselected:
        if (warning := get_warning(name)) is None:
            error = InputError(
                f"spec.dependsOn: the HelmRelease {name} is neither in the given paths nor installed in the cluster. "
                f"Correct the name, add its path, or deploy it first{_suggest_name(name, known_releases)}"
            )
            errors.append(ErrorText.from_error(release.wrap_error(error)))
        elif warning:
            release.emit_warning("incomplete-result", f"spec.dependsOn: the HelmRelease {name} {warning}")
    if errors:
        raise combine_error_texts(errors)


def _is_installed(qualified_name: str, release: HelmRelease | None, helm: Helm, cluster: Cluster) -> bool:
    """Return True if the cluster has the HelmRelease `qualified_name`. `release` is its object, if that is known."""
    if not re.fullmatch(_VALID_NAME_PATTERN, qualified_name):
        return False
    namespace, _, name = qualified_name.partition("/")
    release = release or HelmRelease({"metadata": {"name": name, "namespace": namespace}, "spec": {}}, NO_ORIGIN)
    if ReleaseHistory(helm, release.release_name, replace(cluster, namespace=release.target_namespace)).is_installed:
        return True
    selector = ",".join(f"{key}={value}" for key, value in get_owner_labels(HELM_GROUP, name, namespace).items())
    flags = ("--all-namespaces", f"--selector={selector}", "--output=name")
    return bool(Kubectl(cluster).run("get", _LABELED_KINDS, *flags).strip())


def _find_declarations(checkout: Checkout) -> dict[str, str]:
    """Return the path of each HelmRelease in `checkout` by `NAMESPACE/NAME`, where NAMESPACE may be empty."""
    paths_by_name: dict[str, str] = {}
    for path, file in checkout.files.walk() if checkout.root_directory else ():
        with contextlib.suppress(PostrenderError):  # A file outside the given paths may be a template, or invalid.
            if is_manifest_name(path.rpartition("/")[2]) and b"HelmRelease" in (data := file.read()):
                for resource in parse_resources(data, path):
                    if is_helm_release(resource.root):
                        paths_by_name.setdefault(f"{resource.id.namespace}/{resource.id.name}", path)
    return paths_by_name


def _suggest_name(name: str, releases: dict[str, HelmRelease]) -> str:
    namespace, _, short_name = name.partition("/")
    for release in (release for release in releases.values() if release.name == short_name):
        return f"; there is one in the namespace {release.namespace}"
    return format_suggestion(short_name, [item.name for item in releases.values() if item.namespace == namespace])
