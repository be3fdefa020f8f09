"""Uninstallation of a release, confirmed with the API server."""

from contextlib import ExitStack
from functools import partial

from postrender.cluster.lookup import find_remaining
from postrender.cluster.references import (
    create_references,
    format_labels,
)
from postrender.core.errors import ClusterError, PostrenderError, abort_if_warned, warn
from postrender.helm.client import Helm
from postrender.manifest.helm_ownership import RESOURCE_POLICY_ANNOTATION
from postrender.release.deletion_protection import DeletionProtection
from postrender.release.helm_warnings import collect_secrets, emit_helm_warnings
from postrender.release.history import ReleaseHistory
from postrender.release.release_lock import LockConflictError, ReleaseLock
from postrender.tools.cluster_target import Cluster
from postrender.tools.kubectl import Kubectl, open_api_session


def uninstall_release(helm: Helm, name: str, cluster: Cluster, timeout: str = "") -> None:
    with open_api_session(cluster), ExitStack() as stack:
        read_history = partial(ReleaseHistory, helm, name, cluster)
        history = read_history()
        latest = history.latest_revision
        if latest is None:
            raise ClusterError(f"there is no release {name!r}; check the namespace and the context")
        try:
            lock = ReleaseLock(Kubectl(cluster), name, latest.namespace)
            lock.acquire()
        except LockConflictError:
            raise
        except PostrenderError as error:
            warn("cluster-error", f"{name}: continuing without the lock that excludes concurrent deploys: {error}")
        else:
            DeletionProtection(stack.enter_context(lock), read_history).remove_stale()
            if history.has_changed():
                history = read_history()
                latest = history.latest_revision or latest
        abort_if_warned()
        timeout_flags = [f"--timeout={timeout}"] if timeout else []
        secrets = collect_secrets(history, [latest])  # Helm deletes the records that they are read from.
        on_stderr = partial(emit_helm_warnings, name, lambda: secrets)
        helm.run("uninstall", *cluster.to_flags("--kube-context"), *timeout_flags, "--", name, on_stderr=on_stderr)
        if revision := history.find_remaining_revision():
            raise ClusterError(
                f"helm uninstall succeeded, but revision {revision.number} of {name} still exists ({revision.status})"
            )
        if latest.status == "uninstalled":
            return
        try:
            remaining = find_remaining(create_references(latest.parse_resources(), latest.namespace), Kubectl(cluster))
        except PostrenderError as error:
            warn("cluster-error", f"{name}: could not confirm that the release's objects were deleted: {error}")
            return
        if remaining:
            warn(
                "cluster-error",
                f"{name}: Helm did not delete {format_labels(remaining)}; "
                f"it skips objects that have {RESOURCE_POLICY_ANNOTATION}",
            )
