"""The changes that `apply` would make, according to the API server."""

from collections.abc import Callable, Mapping
from functools import partial

from postrender.cluster.dry_run import PendingObjects, ServerDryRun
from postrender.cluster.kubectl_arguments import FIELD_MANAGER
from postrender.cluster.live_comparison import DryRunReport, LiveComparison
from postrender.comparison.compare import Comparison
from postrender.comparison.noise import NoiseFilter
from postrender.comparison.operations import DiffOptions
from postrender.comparison.redaction import Redactor, map_to_self, render_canary_resources
from postrender.core.errors import PostrenderError, warn
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import SecretValues
from postrender.tools.dry_run_client import open_dry_run_client
from postrender.tools.kubectl import Kubectl


def preview_apply(
    resources: list[Resource],
    kubectl: Kubectl,
    secrets: SecretValues,
    render_with_canaries: Callable[[], list[Resource]],
    force_conflicts: bool,
    options: DiffOptions,
) -> DryRunReport:
    """Return the report for `resources`, which have their namespaces. Raise if the apply would be rejected."""
    noise_filter = NoiseFilter(options.ignore)
    message_secrets = SecretValues()
    message_secrets.update(secrets)
    message_secrets.add_resources(resources)
    with open_dry_run_client(kubectl) as client:
        server = ServerDryRun(client, FIELD_MANAGER, "", PendingObjects())
        try:
            server.write_all(server.read_all(resources), partial(server.send_kubectl_apply, force=force_conflicts))
            server.raise_if_rejected()
        except PostrenderError as error:
            message_secrets.update(server.live_secrets)
            raise error.redact(message_secrets.redact_message) from None
    message_secrets.update(server.live_secrets)
    for warning in dict.fromkeys(server.warnings):
        warn("cluster-error", message_secrets.redact_message(warning))
    objects, redactor = LiveComparison(server.predictions), None
    if not options.show_secrets:
        canaries = render_canary_resources(resources, render_with_canaries) if secrets else map_to_self(resources)
        redactor = _create_redactor(objects, secrets, canaries)
    comparison = Comparison(redactor, noise_filter, options.full, kube_version=options.kube_version)
    report = DryRunReport(comparison.compare_resources(objects.old, objects.new))
    report.add_unverified(comparison, server.unverified)
    return report


def _create_redactor(objects: LiveComparison, secrets: SecretValues, canaries: Mapping[Resource, Resource]) -> Redactor:
    # An object with no marker may still have a Secret's value, if another program wrote it.
    old_canaries = {} if secrets else objects.map_old_to_retained_fields()
    all_canaries = {**canaries, **objects.map_new_to_canaries(canaries), **old_canaries}
    public_keys = objects.map_old_to_public_keys(all_canaries, ())
    return Redactor(secrets, [*objects.old, *objects.new], all_canaries, public_keys)
