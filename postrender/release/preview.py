"""The changes that a deploy would make to the live objects, according to the API server."""

import json
from contextlib import nullcontext
from dataclasses import replace

from postrender.cluster.dry_run import PendingObjects, Prediction, ServerDryRun
from postrender.cluster.live_comparison import DryRunReport, LiveComparison
from postrender.comparison.compare import Comparison
from postrender.comparison.noise import NoiseFilter
from postrender.comparison.operations import DiffOptions
from postrender.comparison.redaction import Redactor, map_to_self, render_canary_resources
from postrender.core.errors import PostrenderError, warn
from postrender.manifest import stream
from postrender.manifest.canary import create_canary
from postrender.manifest.canary_redaction import replace_credentials
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import MIN_REDACTED_LENGTH, SecretValues, iter_secret_values
from postrender.release.deployment import DeployedManifest, Deployment
from postrender.release.manifest_keys import collect_mapping_keys
from postrender.release.namespace_secrets import read_namespace_secrets
from postrender.release.server_dry_run import FIELD_MANAGER, ReleaseDryRun
from postrender.tools.dry_run_client import open_dry_run_client
from postrender.tools.kubectl import Kubectl, open_api_session
from postrender.yamltree import tree
from postrender.yamltree.types import Node


def preview_deployment(
    deployment: Deployment, options: DiffOptions, pending: PendingObjects | None = None
) -> DryRunReport:
    """Return the report, or raise where the deploy would. `pending` is shared by the releases of one run."""
    pending = pending or PendingObjects()
    if pending.crds:
        deployment = replace(deployment, pending_crds="\n".join(map(json.dumps, pending.crds.values())))
    with open_api_session(deployment.cluster):
        history = deployment.history
        reads_crds = history.has_no_records and "--skip-crds" not in deployment.options.extra_flags
        with (
            deployment.upgrade.prefetch_crds() if reads_crds else nullcontext(),
            nullcontext() if options.show_secrets else history.prefetch_values(),
        ):
            return _create_report(deployment, options, pending)


def _create_report(deployment: Deployment, options: DiffOptions, pending: PendingObjects) -> DryRunReport:
    noise_filter = NoiseFilter(options.ignore)
    planned = deployment.render_preview()
    predictions, unverified = _query_server(deployment, planned, pending)
    objects = LiveComparison(predictions)
    deployed = deployment.get_deployed_manifest()
    # A failed revision may have left its own values, and an adopted object has no record at all.
    history = deployment.history
    is_live_secret_free = (
        deployed.is_secret_free and history.is_installed and (history.latest_revision is history.deployed_revision)
    )
    deployed = replace(deployed, is_secret_free=is_live_secret_free)
    redactor = None if options.show_secrets else _create_redactor(deployment, deployed, planned, objects)
    comparison = Comparison(
        redactor, noise_filter, options.full, deployment.namespace, kube_version=options.kube_version
    )
    changes = comparison.compare_resources(objects.old, objects.new)
    if redactor and not deployed.is_secret_free and any(change.change == "changed" for change in changes):
        warn(
            "incomplete-result",
            f"{deployment.name}: the deployed values are redacted, as they may be from a Secret; see --show-secrets",
        )
    if installer := deployment.crd_installer:
        changes[:0] = Comparison(None, noise_filter, options.full).compare_resources(*installer.get_before_and_after())
    report = DryRunReport(changes)
    report.add_unverified(comparison, unverified)
    return report


def _query_server(
    deployment: Deployment, planned: list[Resource], pending: PendingObjects
) -> tuple[list[Prediction], list[tuple[Resource, str]]]:
    """Return the predictions for `planned`, the latest render, and the objects that could not be verified."""
    hooks = stream.parse_stream(deployment.upgrade.hooks_text, "the chart's hooks").resources
    with open_dry_run_client(Kubectl(deployment.cluster)) as client:
        server = ServerDryRun(client, FIELD_MANAGER, deployment.namespace, pending)

        def redact_message(text: str) -> str:
            return server.live_secrets.redact_message(deployment.upgrade.redact_message(text, deployment.values))

        try:
            predictions = ReleaseDryRun(deployment, server).run(planned, hooks)
        except PostrenderError as error:
            raise error.redact(redact_message) from None
    for warning in dict.fromkeys(server.warnings):
        warn("cluster-error", f"{deployment.name}: {redact_message(warning)}")
    return predictions, server.unverified


def _create_redactor(
    deployment: Deployment, deployed: DeployedManifest, planned: list[Resource], objects: LiveComparison
) -> Redactor:
    canary_resources = _render_canaries(deployment, planned)
    # No value reaches the files in crds/.
    canary_resources |= map_to_self(set(objects.manifests) - set(planned))
    canary_resources |= objects.map_new_to_canaries(canary_resources)
    previous_keys = {(item.kind, item.id.name) for item in deployed.resources if deployed.is_secret_free}
    canary_resources |= map_to_self(item for item in objects.old if (item.kind, item.id.name) in previous_keys)
    revision = deployment.history.deployed_revision
    old_values = deployment.history.get_values(revision) if revision else {}
    secrets = SecretValues()
    secrets.update(deployment.secrets)
    if revision and not deployed.is_secret_free:
        # A mapping key that only the deployed values have may have come from a Secret.
        deployed_secrets, planned_secrets = SecretValues(), SecretValues()
        deployed_secrets.add(old_values)
        planned_secrets.add(deployment.values)
        shown_keys = deployed.public_keys | collect_mapping_keys(canary_resources.values())
        secrets.keys |= deployed_secrets.keys - planned_secrets.keys - shown_keys
    # The deployed manifest has no canary render, so its credentials are searched for as a HelmRelease's are.
    old_release = Resource({"kind": "HelmRelease", "spec": {"values": old_values}})
    with open_dry_run_client(Kubectl(deployment.cluster)) as client:
        live_secrets = read_namespace_secrets(client, deployment.namespace, planned)
    resources = [*deployed.resources, *objects.old, *planned, old_release, *live_secrets]
    public_keys = objects.map_old_to_public_keys(canary_resources, deployed.public_keys)
    return Redactor(secrets, resources, canary_resources, public_keys)


def _render_canaries(deployment: Deployment, planned: list[Resource]) -> dict[Resource, Resource]:
    """Map `planned` to a render with canary values in place of those that come from a Secret or go into one."""
    secret_texts = {
        tree.get_text(value).strip()
        for resource in planned
        if resource.kind == "Secret"
        for value in iter_secret_values(resource.root)
    }

    def replace_secret_values(node: Node) -> Node:
        if isinstance(node, dict):
            return {key: replace_secret_values(value) for key, value in node.items()}
        if isinstance(node, list):
            return list(map(replace_secret_values, node))
        text = tree.get_text(node).strip()
        return create_canary(node) if len(text) >= MIN_REDACTED_LENGTH and text in secret_texts else node

    def render_chart() -> list[Resource]:
        values = (
            deployment.get_canary_values() if deployment.get_canary_values else replace_credentials(deployment.values)
        )
        if not deployment.secrets and replace_secret_values(values) == deployment.values:
            return planned
        return deployment.dry_run(
            replace_secret_values(values), deployment.post_renderer.canary_post_render, warns=False
        )

    return render_canary_resources(planned, render_chart)
