"""The warnings of `helm uninstall` and `helm rollback`, which act on stored revisions."""

from collections.abc import Callable, Iterable

from postrender.core.errors import PostrenderError, warn
from postrender.helm.client import parse_warnings
from postrender.manifest.secrets import SecretValues
from postrender.release.history import ReleaseHistory, Revision


def collect_secrets(history: ReleaseHistory, revisions: Iterable[Revision]) -> SecretValues | None:
    """Return the values that may have come from a Secret in `revisions`, or None if a revision cannot be read."""
    secrets = SecretValues()
    try:
        for revision in revisions:
            secrets.add_resources([*revision.parse_resources(), *revision.parse_hooks()])
            if not history.is_secret_free(revision):
                secrets.add(history.get_values(revision))
    except PostrenderError:
        return None
    return secrets


def emit_helm_warnings(name: str, get_secrets: Callable[[], SecretValues | None], stderr: str) -> None:
    """Emit the warnings in Helm's `stderr` for the release `name`.

    Helm's pkg/action/uninstall.go logs each object that it skips, and the API server's warnings may quote a hook.
    """
    if not (warnings := parse_warnings(stderr)):
        return
    if (secrets := get_secrets()) is None:
        warn("cluster-error", f"{name}: Helm's warnings are hidden, as the release's Secrets could not be read")
        return
    for warning in warnings:
        warn("cluster-error", f"{name}: {secrets.redact_message(warning)}")
