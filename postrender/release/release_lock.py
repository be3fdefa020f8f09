"""Mutual exclusion between the runs that change one release.

Helm excludes other runs only while a revision is pending. That covers neither our inspection of the cluster before
an upgrade, nor the interval between a failure and its rollback, nor the deletions after a success.
"""

import json
import os
import re
import threading
import time
from contextlib import suppress
from typing import Self

from postrender.cluster.references import (
    ObjectReference,
)
from postrender.core.errors import ClusterError, ConflictError, PostrenderError, abort_if_warned, warn
from postrender.release.records import get_record_kind
from postrender.tools.kubectl import Kubectl
from postrender.tools.process import ProgramError
from postrender.yamltree import tree
from postrender.yamltree.types import Map

# Expiry is measured on the waiter's clock, from its first read, so clock skew between hosts has no effect.
EXPIRY_SECONDS = 20.0
_RENEWAL_SECONDS = 4.0
_POLL_SECONDS = 1.0
_HOLDER_ANNOTATION = "postrender/holder"
_RENEWAL_COUNT_ANNOTATION = "postrender/renewal-count"
_JOURNAL_ANNOTATION = "postrender/protected-objects"


class LockConflictError(ConflictError):
    """Another run holds the lock."""


class MissingNamespaceError(ClusterError):
    """The namespace that would contain the lock does not exist."""


class ReleaseLock:
    """A lease, stored in the kind of object that Helm uses for its records so that it needs no other permissions.

    As a context manager, it renews the acquired lease in the background and releases it on exit.
    """

    def __init__(self, kubectl: Kubectl, release_name: str, namespace: str) -> None:
        self.kubectl = kubectl
        self.release_name = release_name
        self.namespace = namespace
        self.journal: list[ObjectReference] = []
        """The objects that may have our deletion protection. The next holder inherits the list."""
        kind = get_record_kind() or "Secret"
        self._reference = ObjectReference("v1", kind, namespace, f"postrender.lock.{release_name}")
        self._holder = os.urandom(16).hex()
        self._resource_version = ""
        self._renewal_count = 0
        self._mutex = threading.Lock()
        self._stopped = threading.Event()
        self._renewal_thread = threading.Thread(target=self._renew_until_stopped, daemon=True)

    def acquire(self) -> None:
        """Take the lock if it is free or expires. Raise `LockConflictError` if its holder renews it."""
        abort_if_warned(starts_change=False)
        try:
            self._write_lease("create", self._holder)
            return
        except ProgramError as error:
            if re.search(r'namespaces "[^"]+" not found', str(error)):
                raise MissingNamespaceError(f"the namespace {self.namespace} does not exist") from None
            if "(AlreadyExists)" not in str(error):
                raise
        current = initial = self._read_lease()
        deadline = time.monotonic() + EXPIRY_SECONDS
        while current and _get_annotation(current, _HOLDER_ANNOTATION) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            current = self._read_lease()
            if current and current != initial and _get_annotation(current, _HOLDER_ANNOTATION):
                raise self._create_conflict_error()
        self._resource_version = tree.get_text(current, "metadata", "resourceVersion")
        self.journal = [
            ObjectReference.from_body(stub)
            for stub in json.loads(_get_annotation(current, _JOURNAL_ANNOTATION) or "[]")
        ]
        try:
            self._write_lease("replace" if current else "create", self._holder)
        except ProgramError:
            if self._read_lease() != current:
                raise self._create_conflict_error() from None
            raise

    def renew(self) -> None:
        """Extend the lease and store `journal`. Raise `LockConflictError` if another run has taken the lock."""
        self._update_lease(self._holder)

    def __enter__(self) -> Self:
        self._renewal_thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._renewal_thread.join()
        try:
            if self.journal:
                self._update_lease("")
            else:
                self.renew()  # kubectl has no conditional delete; after this, the lock is ours for `EXPIRY_SECONDS`.
                if not self.kubectl.session.write_object("delete", self._reference.to_stub()):
                    self._run_kubectl("delete", "--wait=false")
        except LockConflictError:
            return
        except PostrenderError as error:
            warn(
                "cluster-error",
                f"could not release {self._reference.label}, which expires after {EXPIRY_SECONDS:g} s: {error}",
            )

    def _renew_until_stopped(self) -> None:
        while not self._stopped.wait(_RENEWAL_SECONDS):
            with suppress(PostrenderError):  # Each destructive step calls `renew` first, and gets the error.
                self.renew()

    def _update_lease(self, holder: str) -> None:
        with self._mutex:
            try:
                self._write_lease("replace", holder)
            except ProgramError:
                # The response to an earlier renewal may have been lost, which leaves `_resource_version` stale.
                current = self._read_lease()
                if _get_annotation(current, _HOLDER_ANNOTATION) != self._holder:
                    raise LockConflictError(
                        f"this run no longer holds {self._reference.label}, the lock of release {self.release_name}"
                    ) from None
                self._resource_version = current["metadata"]["resourceVersion"]
                self._write_lease("replace", holder)

    def _write_lease(self, verb: str, holder: str) -> None:
        self._renewal_count += 1
        body = self._reference.to_stub()
        body["metadata"]["resourceVersion"] = self._resource_version
        body["metadata"]["annotations"] = {
            _HOLDER_ANNOTATION: holder,
            _RENEWAL_COUNT_ANNOTATION: str(self._renewal_count),
            _JOURNAL_ANNOTATION: json.dumps([entry.to_stub() for entry in self.journal]),
        }
        if not (stored := self.kubectl.session.write_object(verb, body)):
            (stored,) = self.kubectl.get_objects(verb, "--validate=false", "--filename=-", stdin=json.dumps(body))
        self._resource_version = stored["metadata"]["resourceVersion"]

    def _read_lease(self) -> Map:
        """Return the lock object, or an empty mapping if it does not exist."""
        return dict(json.loads(self._run_kubectl("get", "--output=json") or "{}"))

    def _run_kubectl(self, *arguments: str) -> str:
        flags = ("--ignore-not-found", f"--namespace={self.namespace}")
        return self.kubectl.run(*arguments, *flags, "--", self._reference.label)

    def _create_conflict_error(self) -> LockConflictError:
        return LockConflictError(
            f"another deploy or uninstall of release {self.namespace}/{self.release_name} is running and holds "
            f"{self._reference.label}; retry when it has finished"
        )


def _get_annotation(body: Map, key: str) -> str:
    return tree.get_text(body, "metadata", "annotations", key)
