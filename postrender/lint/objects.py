"""The checks of single objects: the filter's validators, the object's type, and repeated mapping keys."""

lazy from collections.abc import Iterator, Sequence

from postrender.checks.schemas import get_builtin_schema
from postrender.checks.validation import validate_resources
from postrender.checks.violations import is_placeholder
from postrender.core.diagnostics import Diagnostic, ObjectIdentity
from postrender.core.kube_version import parse_kube_version
from postrender.core.origin import NO_ORIGIN, Origin
from postrender.lint.findings import CheckResult, Finding
from postrender.lint.source_lines import LocatedDocument
from postrender.yamltree import tree
from postrender.yamltree.paths import format_path
lazy from postrender.checks.violations import Violation
lazy from postrender.lint.api_versions import find_type_violations
lazy from postrender.lint.flux_specs import find_flux_violations
lazy from postrender.lint.schema_catalog import SchemaCatalog
lazy from postrender.manifest.resource import Resource
lazy from postrender.yamltree.document import Document
lazy from postrender.yamltree.types import Map, Path

_SUBSTITUTION_ENTRIES = ("postBuild", "--var", "--decrypt")


class ObjectChecker:
    def __init__(self, catalog: SchemaCatalog, kube_version: str) -> None:
        self._catalog = catalog
        self._kube_version = kube_version
        self._parsed_version = parse_kube_version(kube_version) if kube_version else None
        self._documents: dict[Document, LocatedDocument] = {}

    def check_resources(self, resources: Sequence[Resource], result: CheckResult) -> list[tuple[Resource, Finding]]:
        """Return the findings for `resources`, each with its resource, and add the counts to `result`."""
        result.object_count += len(resources)
        return [(resource, finding) for resource in resources for finding in self._check_resource(resource, result)]

    def create_finding(self, resource: Resource, violation: Violation, rule: str = "") -> Finding:
        """Return the finding for `violation`, at the line of its field in the file of `resource`."""
        path, message = violation
        identity = ObjectIdentity.from_resource(resource)
        diagnostic = Diagnostic("error", "validation-failed", message, resource.origin, identity, format_path(path))
        return Finding(self._add_line(diagnostic, resource), rule=rule)

    def _check_resource(self, resource: Resource, result: CheckResult) -> Iterator[Finding]:
        yield from self._find_repeated_keys(resource)
        root = resource.root
        api_version = tree.get_text(root, "apiVersion")
        if not get_builtin_schema(root, None):
            if violations := list(find_type_violations(root, self._catalog, self._parsed_version)):
                yield from (self.create_finding(resource, violation) for violation in violations)
            elif not self._catalog.find_schema(api_version, resource.kind):
                if "flux" in api_version or "toolkit" in api_version:
                    yield from (self.create_finding(resource, violation) for violation in find_flux_violations(root))
                is_known = not is_placeholder(resource.kind)
                result.missing_schemas[(api_version, resource.kind) if is_known else ("", "an unknown kind")] += 1
        if _is_unnamed(root):
            yield self.create_finding(resource, (("metadata",), "the required field 'name' is missing; add it"))
        diagnostics = validate_resources(
            [self._prepare_resource(resource)], kube_version=self._kube_version, find_schema=self._catalog.find_schema
        )
        # Flux removes `status`, and the API server ignores its values.
        diagnostics = [item for item in diagnostics if not f"{item.path}.".startswith(("status.", "status["))]
        yield from (Finding(self._add_line(diagnostic, resource)) for diagnostic in diagnostics)

    def _prepare_resource(self, resource: Resource) -> Resource:
        """Return `resource` as the API server receives it: without the SOPS metadata that decryption removes."""
        if isinstance(resource.root.get("sops"), dict):
            resource = resource.copy_for_build()
            resource.update(tree.remove_keys(resource.root, "sops"), NO_ORIGIN)
        return resource

    def _get_located_document(self, document: Document) -> LocatedDocument:
        if document not in self._documents:
            self._documents[document] = LocatedDocument(document)
        return self._documents[document]

    def _find_repeated_keys(self, resource: Resource) -> Iterator[Finding]:
        if not resource.document:
            return
        for path, line, previous_line in self._get_located_document(resource.document).iter_repeated_keys():
            object_path = _get_object_path(resource)
            if path[: len(object_path)] == object_path:
                distance = line - previous_line
                location = f"{distance} line{'s' * (distance > 1)} above" if distance else "on the same line"
                message = f"the key is repeated with another value, so the value {location} is lost; keep one"
                origin = Origin(resource.document.source, line, resource.template_path)
                identity, field = ObjectIdentity.from_resource(resource), format_path(path[len(object_path) :])
                yield Finding(Diagnostic("error", "validation-failed", message, origin, identity, field), rule="key")

    def _add_line(self, diagnostic: Diagnostic, resource: Resource) -> Diagnostic:
        """Return `diagnostic` with the line of its field, unless a config entry caused it."""
        origin, document = diagnostic.origin, resource.document
        if not document or (origin and origin != resource.origin and not origin.entry.endswith(_SUBSTITUTION_ENTRIES)):
            return diagnostic
        line = self._get_located_document(document).find_line(_get_object_path(resource), diagnostic.path)
        origin = Origin(document.source, line, resource.template_path)
        return Diagnostic(
            diagnostic.level, diagnostic.code, diagnostic.message, origin, diagnostic.identity, diagnostic.path
        )


def _is_unnamed(root: Map) -> bool:
    metadata = root.get("metadata")
    return not isinstance(metadata, str) and not (tree.get(metadata, "name") or tree.get(metadata, "generateName"))


def _get_object_path(resource: Resource) -> Path:
    """Return the path of `resource` in its document, which is not empty for an item of a List."""
    root = resource.document.root if resource.document else None
    metadata = resource.original.get("metadata")
    items = () if root is resource.original else enumerate(tree.get_list(root, "items"))
    return next((("items", index) for index, item in items if tree.get(item, "metadata") is metadata), ())
