"""A HelmRelease: its names and its values."""

from collections.abc import Callable
from functools import cached_property
lazy from hashlib import sha256

from postrender.config import flux_fields
from postrender.config.flux_objects import validate_spec
from postrender.core.diagnostics import Code
from postrender.core.errors import EncryptedValueError, InputError, PostrenderError, warn
from postrender.core.origin import Origin
from postrender.flux.object_index import FluxObjectIndex
from postrender.flux.unavailable_values import FLUX_DECRYPT_ADVICE, create_stand_in, replace_ciphertext
from postrender.manifest.ciphertext import is_encrypted
from postrender.manifest.object_lookup import get_object_data
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import SecretValues
from postrender.yamltree import tree
from postrender.yamltree.types import Map
lazy from postrender.flux.chart_keys import replace_private_keys
lazy from postrender.helm.values.assignments import (
    AssignedInteger,
    SecretInteger,
    apply_assignments,
    apply_literal_assignment,
)
lazy from postrender.helm.values.layers import Values, merge_values, parse_values
lazy from postrender.manifest.canary_redaction import replace_credentials
lazy from postrender.manifest.credentials import is_distinctive
lazy from postrender.manifest.sensitive import SensitiveValues

_MAX_RELEASE_NAME_LENGTH = 53
_MIN_SEARCHED_LENGTH = 8


class HelmRelease:
    def __init__(self, root: Map, origin: Origin, error: str = "") -> None:
        self.root = root
        self.origin = origin
        self.spec = tree.get_map(root, "spec")
        self.name = tree.get_text(root, "metadata", "name")
        self.raw_namespace = tree.get_text(root, "metadata", "namespace")
        self.namespace = self.raw_namespace or "default"
        self.target_namespace = tree.get_text(self.spec, "targetNamespace") or self.namespace
        self.storage_namespace = tree.get_text(self.spec, "storageNamespace") or self.namespace
        self.secrets = SecretValues()
        self.owner = ""
        """The name of the Kustomization that applies the release."""
        self.has_variables = False
        """Whether the owner substituted variables, so that a remaining `${...}` is intentional."""
        self.skip_reason = ""
        """The reason why the owner would not apply the release to this cluster, if any."""
        self._object_error = error or ("" if self.name else "metadata.name is missing")

    @cached_property
    def error(self) -> str:
        """The validation error of the object itself, if any."""
        return self._object_error or self._validation_result[1]

    @property
    def _validated_spec(self) -> Map:
        return self._validation_result[0]

    @cached_property
    def _validation_result(self) -> tuple[Map, str]:
        """The validated spec and an empty string, or an empty mapping and the error."""
        try:
            return validate_spec(self.root, flux_fields.RELEASE_SPEC, Origin()), ""
        except PostrenderError as error:
            return {}, str(error)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    def wrap_error(self, error: PostrenderError) -> PostrenderError:
        """Return `error` with this release's origin and name as a prefix, and with Secrets' values redacted."""
        prefix = f"{self.origin}: HelmRelease {self}: "
        diagnostics = [
            item.with_message(f"HelmRelease {self}: {item.message.removeprefix(prefix)}")
            .redact(self.secrets.redact_message)
            .with_location(self.origin, Resource(self.root))
            for item in error.diagnostics
        ]
        message = prefix + self.secrets.redact_message(str(error).removeprefix(prefix))
        return PostrenderError.from_diagnostics(diagnostics, message)

    def emit_warning(self, code: Code, message: str) -> None:
        """Report a warning that has this release as its location."""
        warn(code, message, self.origin, Resource(self.root))

    @property
    def release_name(self) -> str:
        target_namespace = tree.get_text(self.spec, "targetNamespace")
        name = tree.get_text(self.spec, "releaseName") or (
            f"{target_namespace}-{self.name}" if target_namespace else self.name
        )
        if len(name) <= _MAX_RELEASE_NAME_LENGTH:
            return name
        return f"{name[:40]}-{sha256(name.encode()).hexdigest()[:12]}"

    @property
    def dependencies(self) -> list[str]:
        entries = self._validated_spec.get("dependsOn", ())
        return [f"{entry.get('namespace') or self.namespace}/{entry['name']}" for entry in entries]

    def compose_values(
        self,
        objects: FluxObjectIndex,
        use_canaries: bool = False,
        stand_ins: bool = False,
        is_chart_key: Callable[[str], bool] = lambda _: True,
    ) -> Values:
        """Merge `valuesFrom`, looked up in `objects`, with the inline values, as helm-controller does.

        With `use_canaries`, canaries replace inline credentials, Secrets' values and keys that fail `is_chart_key`.
        """
        if self.error:
            raise InputError(self.error)
        secrets = SecretValues(use_canaries) if use_canaries else self.secrets
        inline_values = self._validated_spec.get("values", {})
        if is_encrypted(self.root):
            if not stand_ins:
                raise EncryptedValueError(
                    f"it is encrypted with SOPS; {FLUX_DECRYPT_ADVICE}, or pass --stand-ins to `template`"
                )
            self.emit_warning(
                "encrypted-value", f"HelmRelease {self} is encrypted with SOPS, so stand-ins replace its values"
            )
            inline_values = replace_ciphertext(inline_values)
        inline_values = tree.to_python(inline_values)
        sensitive = SensitiveValues().scan_values(inline_values)
        inline_secrets = [value for redaction in sensitive.scalars.values() for value in redaction.values]
        secrets.has_credentials |= bool(inline_secrets)
        secrets.add(list(filter(is_distinctive, sensitive.credentials)), _MIN_SEARCHED_LENGTH)
        inline_values = replace_credentials(inline_values) if use_canaries and inline_secrets else inline_values
        values: Values = {}
        for entry in self._validated_spec.get("valuesFrom", ()):
            key, path = entry.get("valuesKey") or "values.yaml", entry.get("targetPath")
            label = f"{entry['kind']} {self.namespace}/{entry['name']}"
            data, is_secret = self._get_source_data(entry, key, objects, stand_ins)
            if key not in data:
                if entry.get("optional"):
                    continue
                raise InputError(f"{label} has no key {key!r}; it has {', '.join(data) or 'none'}")
            if path:
                # As in Flux, this shares maps with `inline_values`, so a `targetPath` in such a map wins.
                values = merge_values(values, inline_values)
                text = data[key]
                if is_secret and text not in ("true", "false"):
                    secrets.add(text.strip("'\""))
                    text = secrets.track_value(text)
                # A variable from a Secret may have been substituted into a ConfigMap.
                integer_type = SecretInteger if is_secret or self.secrets.has_value(data[key]) else AssignedInteger
                try:
                    _assign_target_path(values, path, text, entry.get("literal", False), integer_type)
                except PostrenderError as error:
                    raise error.add_context(f"{label}, key {key}, at {path}") from None
            else:
                layer = parse_values(data[key], f"{label}, key {key}")
                if is_secret:
                    layer = secrets.track_value(layer)
                    layer = (
                        replace_private_keys(layer, merge_values(values, inline_values), is_chart_key)
                        if use_canaries
                        else layer
                    )
                values = merge_values(values, layer)
        return merge_values(values, inline_values)

    def _get_source_data(
        self, entry: Map, key: str, objects: FluxObjectIndex, stand_ins: bool
    ) -> tuple[dict[str, str], bool]:
        """Return the data of the object that `entry`, an item of `valuesFrom`, names, and whether it is sensitive."""
        kind, name = entry["kind"], entry["name"]
        unavailable = objects.find_unavailable_values(kind, name, self.raw_namespace)
        if unavailable := unavailable or objects.find_absent_values(entry, self.raw_namespace):
            if key not in unavailable.data and not unavailable.has_unknown_keys:
                return unavailable.data, False
            warn("incomplete-result", unavailable.require_stand_ins(stand_ins))
            text = unavailable.data.get(key, create_stand_in(key))
            return {key: text if entry.get("targetPath") or _is_mapping(text) else "{}"}, False
        data = get_object_data(objects, kind, name, self.raw_namespace, entry.get("optional", False), key)
        if data is None and not objects.is_complete:
            raise InputError(f"the optional {kind} {name} was not found, but a Kustomization that failed may have it")
        return data or {}, kind == "Secret"


def _is_mapping(text: str) -> bool:
    try:
        return bool(parse_values(text, ""))
    except PostrenderError:
        return False


def _assign_target_path(
    values: Values, path: str, text: str, is_literal: bool, integer_type: type[AssignedInteger]
) -> None:
    """Assign `text` to `path` in `values`, as Helm's --set-literal, --set-string or --set does."""
    if is_literal:
        apply_literal_assignment(values, path, text)
    elif text[:1] in ("'", '"') and text[-1] == text[0]:
        apply_assignments(values, path + "=" + text.strip("'\""), as_strings=True)
    else:
        apply_assignments(values, f"{path}={text}", integer_type=integer_type)
