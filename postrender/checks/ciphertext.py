"""The check for SOPS ciphertext in a result for a cluster, where the ciphertext would overwrite the live value."""

lazy from collections.abc import Iterable, Iterator

from postrender.checks import DiagnosticGroup
from postrender.core.errors import format_pointer
from postrender.manifest.ciphertext import (
    DECRYPT_ADVICE,
    KEEP_ANNOTATION,
    NO_METADATA_ADVICE,
    find_ciphertext,
    find_resource_ciphertext,
    is_decrypted_in_cluster,
)
lazy from postrender.checks import CheckInput
lazy from postrender.core.diagnostics import Diagnostic, ObjectIdentity
lazy from postrender.manifest.resource import Resource
lazy from postrender.yamltree.paths import format_path

_MAX_LISTED_OBJECTS = 20


def check(check_input: CheckInput) -> Iterator[Diagnostic | DiagnosticGroup]:
    advice = NO_METADATA_ADVICE if check_input.settings.decryptor else DECRYPT_ADVICE
    if group := _find_encrypted_resources(check_input.resources, advice):
        yield group
        return
    # A chart may hash or truncate a value, so that its output no longer shows the ciphertext.
    for origin, values_by_source in check_input.context.edits.chart_values:
        for source, values in values_by_source.items():
            if any(find_ciphertext(values, (source,))):
                yield Diagnostic("error", "encrypted-value", f"{source} is encrypted with SOPS; {advice}", origin)


def raise_if_encrypted(resources: Iterable[Resource]) -> None:
    """Raise `PostrenderError` if any of `resources` contains ciphertext."""
    if group := _find_encrypted_resources(resources, DECRYPT_ADVICE):
        raise group.to_error()


def _find_encrypted_resources(resources: Iterable[Resource], advice: str) -> DiagnosticGroup | None:
    """Return an error for the first encrypted path in each of `resources`, or None if there is no ciphertext."""
    diagnostics, lines = [], []
    for resource in resources:
        path = find_resource_ciphertext(resource)
        if path is None or is_decrypted_in_cluster(resource.root):
            continue
        states = [(None, resource.original), *resource.history]
        cause = next(cause for cause, root in states if path in find_ciphertext(root))
        cause = cause if cause and str(cause) else None
        message = f"the value is encrypted with SOPS; {advice}"
        identity = ObjectIdentity.from_resource(resource)
        diagnostics.append(
            Diagnostic("error", "encrypted-value", message, cause or resource.origin, identity, format_path(path))
        )
        lines.append(f"  {cause or resource.location}: {resource}: {format_pointer(path)}")
    if not diagnostics:
        return None
    if len(lines) > _MAX_LISTED_OBJECTS:
        lines[_MAX_LISTED_OBJECTS:] = [f"  and {len(lines) - _MAX_LISTED_OBJECTS} more"]
    heading = "values that are encrypted with SOPS would reach the cluster as ciphertext:"
    remedy = (
        f"To decrypt them, {advice}. "
        f"If a program in the cluster decrypts an object, annotate that object with `{KEEP_ANNOTATION}: keep`."
    )
    return DiagnosticGroup(diagnostics, [heading, *lines, remedy])
