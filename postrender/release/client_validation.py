"""Detection of the objects that Helm validates on the client.

Helm validates an object against the OpenAPI schema only if the API server has no `fieldValidation` for its kind
(https://github.com/kubernetes/kubectl/blob/master/pkg/validation/schema.go). To learn that, it parses the OpenAPI
documents, which is most of its time. If no object needs the validation, `NO_VALIDATION_FLAG` only skips that parsing.
"""

from collections.abc import Iterable

from postrender.manifest.api_groups import is_custom_group
from postrender.manifest.resource import Resource
from postrender.tools.api_session import ApiSession
from postrender.yamltree import tree

NO_VALIDATION_FLAG = "--disable-openapi-validation"
# From this version, no feature gate disables `fieldValidation`.
_MIN_SERVER_VERSION = (1, 27)


class ValidationNeeded(Exception):
    """Stops a run of Helm that has `NO_VALIDATION_FLAG` in its post-renderer, before Helm stores a record."""


def needs_client_validation(resources: Iterable[Resource], session: ApiSession) -> bool:
    """Return False only if the API server of `session` confirms that Helm would validate none of `resources`."""
    examples = {}
    for resource in resources:
        if resource.document and tree.get_text(resource.document.root, "kind").endswith("List"):
            return True
        examples[tree.get_text(resource.root, "apiVersion"), resource.kind] = resource
    return not all(_has_field_validation(resource, session) for resource in examples.values())


def _has_field_validation(resource: Resource, session: ApiSession) -> bool:
    api_version = tree.get_text(resource.root, "apiVersion")
    api_resource = session.find_api_resource(api_version, resource.kind) if api_version else None
    if not api_resource or "patch" not in tree.get_list(api_resource, "verbs"):
        return False
    if not is_custom_group(resource.id.group):
        return session.server_version >= _MIN_SERVER_VERSION
    # The group may belong to an aggregated API server, which has a version of its own.
    return any(
        tree.get(parameter, "name") == "fieldValidation"
        for path, operations in session.get_openapi_paths(api_version).items()
        if path.endswith(f"/{api_resource['name']}/{{name}}")
        for parameter in tree.get_list(operations, "patch", "parameters")
    )
