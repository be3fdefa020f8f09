"""Deploying HelmReleases in dependency order, as Flux would."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from postrender.checks import placeholders
from postrender.cluster.crd_installer import CrdInstaller
from postrender.core.error_text import ErrorText, combine_error_texts
from postrender.core.errors import InputError, PostrenderError, ValidationError
from postrender.flux.deploy.preserved_values import create_preserved_canaries
from postrender.flux.deploy.release_action import ReleaseAction
from postrender.flux.helm_release import HelmRelease
from postrender.flux.release_renderer import ReleaseRenderer
from postrender.helm.client import Helm
from postrender.helm.crd_files import read_crd_directory
from postrender.helm.crds import filter_crds
from postrender.helm.values.layers import Values, merge_values
from postrender.manifest.resource import Resource
from postrender.release.deploy_options import DeployOptions
from postrender.release.deployment import Deployment
from postrender.release.history import ReleaseHistory
from postrender.release.post_renderer import PostRenderer
from postrender.tools.cluster_target import Cluster
from postrender.tools.process import ProgramError


def create_deployment(
    release: HelmRelease, renderer: ReleaseRenderer, cluster: Cluster, options: DeployOptions
) -> Deployment:
    if "kubeConfig" in release.spec:
        raise InputError("spec.kubeConfig is for another cluster; remove it, and choose with --kube-context")
    _raise_if_stored_by_flux(release, renderer.helm, cluster)
    helm, target = renderer.helm, replace(cluster, namespace=release.target_namespace)
    history = ReleaseHistory(helm, release.release_name, target)
    action = ReleaseAction(release, helm, history)
    options = action.get_deploy_options(options)
    chart, values = renderer.charts.get_chart_path(release), renderer.get_values(release)
    preserved_values = (
        create_preserved_canaries(helm, history, chart, values, release.secrets) if options.reuses_values else {}
    )
    crds = [] if action.crd_policy == "Skip" else _read_release_crds(release, renderer, chart, values)
    post_render = partial(renderer.post_render, release)
    return Deployment(
        helm,
        release.release_name,
        chart,
        target,
        values,
        PostRenderer(post_render, canary_post_render=post_render),
        options,
        release.secrets,
        lambda: merge_values(renderer.get_values(release, use_canaries=True), preserved_values),
        CrdInstaller(crds, action.crd_policy == "CreateReplace", target) if crds else None,
    )


def _read_release_crds(release: HelmRelease, renderer: ReleaseRenderer, chart: str, values: Values) -> list[Resource]:
    crds = filter_crds(read_crd_directory(renderer.helm, chart, values), f"HelmRelease {release}")
    # A subchart that is included under two aliases brings its CRDs twice.
    return renderer.label_crds(release, list({item.id.name: item for item in crds}.values())) if crds else []


def raise_if_placeholders(releases: list[HelmRelease]) -> None:
    resources = [Resource(release.root, added_by=release.origin) for release in releases]
    if violations := list(placeholders.format_placeholder_errors(resources, include_input=True)):
        raise ValidationError("\n".join(violations))


def _raise_if_stored_by_flux(release: HelmRelease, helm: Helm, cluster: Cluster) -> None:
    """Raise if Flux stores `release` in its `storageNamespace`. A deploy would look only in the target namespace."""
    storage_namespace, target_namespace = release.storage_namespace, release.target_namespace
    if storage_namespace == target_namespace:
        return
    try:
        is_installed = ReleaseHistory(
            helm, release.release_name, replace(cluster, namespace=storage_namespace)
        ).is_installed
    except ProgramError as error:
        if "forbidden" not in str(error):
            raise
        release.emit_warning(
            "incomplete-result",
            f"HelmRelease {release}: you may not read Helm's records in {storage_namespace}, "
            "so Flux may be running it already",
        )
        return
    if is_installed:
        raise InputError(
            f"Flux stores the record of the release {release.release_name} in the namespace {storage_namespace}, "
            f"and a deploy would create a second record in {target_namespace} for the same objects. "
            f"Leave it to Flux, or have Flux move it with `storageNamespace: {target_namespace}`, "
            "which reinstalls the release"
        )


def is_skipped(release: HelmRelease) -> bool:
    """Return True if Flux would not reconcile `release` in this cluster."""
    return release.spec.get("suspend") is True or bool(release.skip_reason)


def deploy_in_order(releases: list[HelmRelease], deploy: Callable[[HelmRelease], str]) -> Iterator[str]:
    """Yield the output of `deploy` for each of `releases`, skipping dependents of failures. Raise errors last."""
    errors = []
    unready_names: set[str] = set()
    for release in releases:
        if blocking_names := [name for name in release.dependencies if name in unready_names]:
            unready_names.add(str(release))
            yield f"{release} skipped: it depends on {', '.join(blocking_names)}\n"
        elif is_skipped(release):
            yield f"{release} skipped: {release.skip_reason or 'it is suspended'}\n"
        else:
            try:
                output = deploy(release)
            except PostrenderError as error:
                unready_names.add(str(release))
                errors.append(ErrorText.from_error(release.wrap_error(error)))
                output = f"{release} failed\n"
            yield output
    if errors:
        raise combine_error_texts(errors)
