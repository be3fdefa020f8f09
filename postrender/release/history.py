"""Helm's records of a release, and the labels that postrender adds to them."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property

from postrender.core.errors import ClusterError
from postrender.helm.client import Helm
from postrender.manifest import stream
from postrender.manifest.resource import Resource
from postrender.release.records import RecordMetadata, list_records
from postrender.tools.cluster_target import Cluster
from postrender.tools.process import ProgramError
lazy from postrender.helm.values.layers import Values

_SUCCESS_STATUSES = ("deployed", "superseded")
_NOT_FOUND_MESSAGE = "release: not found"
RENDERED_WITH_LABEL = "postrender/rendered-with"
SECRET_FREE_LABEL = "postrender/secret-free-revision"
"""A label whose value is the revision number that it applies to, as Helm copies labels to later revisions."""
PUBLIC_KEYS_LABEL = "postrender/public-keys"
"""A label whose value is the digest of the manifest's mapping keys, if none of them came from a Secret."""


@dataclass(frozen=True)
class Revision:
    number: int
    status: str
    namespace: str
    rendered_with: str
    secret_free_label: str
    public_keys_label: str
    is_rollback: bool
    server_side: bool
    manifest: str
    hooks_text: str

    def parse_resources(self) -> list[Resource]:
        return stream.parse_stream(self.manifest, f"revision {self.number} of the release").resources

    def parse_hooks(self) -> list[Resource]:
        return stream.parse_stream(self.hooks_text, f"the hooks of revision {self.number}").resources


class ReleaseHistory:
    """The revisions of one release. The properties read them on first use and cache them."""

    def __init__(self, helm: Helm, name: str, cluster: Cluster) -> None:
        self._helm = helm
        self._name = name
        self._cluster = cluster
        self._release_arguments = (*cluster.to_flags("--kube-context"), "--", name)

    @cached_property
    def latest_revision(self) -> Revision | None:
        _ = self._initial_records  # They must be read first, so that `has_changed` misses no write.
        return self.read_revision(0)

    @cached_property
    def _initial_records(self) -> dict[int, RecordMetadata] | None:
        return list_records(self._name, self._cluster.explicit_namespace, self._cluster)

    @contextmanager
    def prefetch_latest(self) -> Iterator[bool]:
        """Read `latest_revision` concurrently with the block, and yield True, if `has_changed` can cover both."""
        if "latest_revision" in vars(self) or self._initial_records is None:
            yield False
            return
        with self._helm.prestart(*self._get_read_arguments(0)):
            yield True
            _ = self.latest_revision

    @property
    def has_no_records(self) -> bool:
        """Whether the API server lists no record. This is a hint for prefetching; `latest_revision` asks Helm."""
        return self._initial_records == {}

    def prefetch_values(self) -> AbstractContextManager[None]:
        """Start the process that `get_values` reads for `deployed_revision`, if the records show its number."""
        numbers = [number for number, record in (self._initial_records or {}).items() if record.status == "deployed"]
        return self._helm.prestart(*self._get_values_arguments(max(numbers))) if numbers else nullcontext()

    def has_changed(self) -> bool:
        """Return True if the release's records were written after this object first read them."""
        latest, initial_records = self.latest_revision, self._initial_records
        if initial_records is not None:
            records = list_records(self._name, self._cluster.explicit_namespace, self._cluster)
            if records is not None and records != initial_records:
                return True
            if records is not None and max(records, default=0) == self.next_number - 1:
                return False
        return self.read_revision(0) != latest

    def find_remaining_revision(self) -> Revision | None:
        """Return the latest revision, read again, or None if every record was deleted."""
        namespace = self._cluster.explicit_namespace
        if self._initial_records and list_records(self._name, namespace, self._cluster) == {}:
            return None
        return self.read_revision(0)

    @property
    def is_installed(self) -> bool:
        """Whether Helm would upgrade the release rather than install it."""
        return self.latest_revision is not None and self.latest_revision.status != "uninstalled"

    @property
    def next_number(self) -> int:
        return self.latest_revision.number + 1 if self.latest_revision else 1

    @property
    def is_server_side(self) -> bool:
        """Whether Helm uses server-side apply for the next revision by default."""
        return self.latest_revision.server_side if self.latest_revision and self.is_installed else self._helm.major > 3

    @cached_property
    def deployed_revision(self) -> Revision | None:
        if self.latest_revision is not None and self.latest_revision.status == "deployed":
            return self.latest_revision
        number = self._find_last_number("deployed") if self.is_installed else 0
        return self.read_revision(number) if number else None

    @property
    def is_deployed_rollback_target(self) -> bool:
        """Whether Helm's automatic rollback would restore `deployed`.

        Helm selects the last superseded revision if that is later, even if it was broken or uninstalled.
        """
        if self.deployed_revision is None:
            return False
        return self.deployed_revision is self.latest_revision or self.deployed_revision.number > self._find_last_number(
            "superseded"
        )

    def confirm_deployed(self, number: int, namespace: str) -> None:
        """Raise unless revision `number` is stored as successful. Helm only logs some failures to store a status."""
        record = (list_records(self._name, namespace, self._cluster) or {}).get(number)
        if record and record.status in _SUCCESS_STATUSES:
            return
        revision = self.read_revision(number)
        if revision is None or revision.status not in _SUCCESS_STATUSES:
            status = revision.status if revision else "absent"
            raise ClusterError(f"helm succeeded, but its record of revision {number} is {status}; expected deployed")

    def is_secret_free(self, revision: Revision) -> bool:
        """Return True if the manifest of `revision` is known to contain no value from a Secret."""
        secret_free_label = revision.secret_free_label
        if secret_free_label == str(revision.number):
            return True
        original = (
            self.read_revision(int(secret_free_label))
            if revision.is_rollback and secret_free_label.isdecimal()
            else None
        )
        return original is not None and (original.secret_free_label, original.manifest) == (
            secret_free_label,
            revision.manifest,
        )

    def get_values(self, revision: Revision) -> Values:
        """Return the values that `revision` was rendered with, including the chart's defaults."""
        return json.loads(self._helm.run(*self._get_values_arguments(revision.number))) or {}

    def _get_values_arguments(self, number: int) -> tuple[str, ...]:
        return "get", "values", "--all", "--output=json", f"--revision={number}", *self._release_arguments

    @cached_property
    def _statuses(self) -> dict[int, str]:
        history = json.loads(self._helm.run("history", "--output=json", *self._release_arguments))
        return {entry["revision"]: entry["status"] for entry in history}

    def _find_last_number(self, status: str) -> int:
        """Return the number of the last revision that has `status`, or 0."""
        return max((number for number in self._statuses if self._statuses[number] == status), default=0)

    def read_revision(self, number: int) -> Revision | None:
        """Return revision `number`, or None if it does not exist. 0 selects the latest."""
        try:
            stdout = self._helm.run(*self._get_read_arguments(number))
        except ProgramError as error:
            if _NOT_FOUND_MESSAGE in str(error):
                return None
            raise
        version, status, namespace, *labels, description, apply_method, hooks, manifest = stdout.split("\n", 9)
        rendered_with, secret_free_label, public_keys_label = labels
        is_rollback = description == '"Rollback to"'
        return Revision(
            int(version),
            status,
            namespace,
            rendered_with,
            secret_free_label,
            public_keys_label,
            is_rollback,
            apply_method == "ssa",
            manifest,
            bytes.fromhex(hooks).decode(errors="replace"),
        )

    def _get_read_arguments(self, number: int) -> tuple[str, ...]:
        # Only --template exposes the labels under every Helm version and storage driver.
        fields = (
            ".Version",
            ".Info.Status",
            ".Namespace",
            f'index .Labels "{RENDERED_WITH_LABEL}"',
            f'index .Labels "{SECRET_FREE_LABEL}"',
            f'index .Labels "{PUBLIC_KEYS_LABEL}"',
            'printf "%.11q" .Info.Description',
            ".ApplyMethod" if self._helm.major > 3 else '""',
            r'range .Hooks}}{{printf "---\n%s\n" .Manifest | printf "%x"}}{{end',  # Hexadecimal fits on one line.
            ".Manifest",
        )
        template = "{{with .Release}}" + "\n".join("{{" + field + "}}" for field in fields) + "{{end}}"
        return "get", "all", f"--revision={number}", f"--template={template}", *self._release_arguments
