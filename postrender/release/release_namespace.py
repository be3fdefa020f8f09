"""Creation of a release's namespace before Helm runs, as the namespace must contain the release's lock."""

import json

from postrender.core.errors import abort_if_warned
from postrender.manifest.resource import Resource
from postrender.release.adoption import add_ownership
from postrender.tools.kubectl import Kubectl
from postrender.tools.process import ProgramError
from postrender.yamltree.types import Map


def create_namespace(kubectl: Kubectl, namespace: str, release_name: str, resources: list[Resource]) -> None:
    """Create `namespace` as `helm --create-namespace` does. If `resources` contains it, Helm will adopt it."""
    abort_if_warned()
    body = create_namespace_body(namespace, release_name, resources)
    try:
        kubectl.run("create", "--field-manager=helm", "--validate=false", "--filename=-", stdin=json.dumps(body))
    except ProgramError as error:
        if "(AlreadyExists)" not in str(error):
            raise


def create_namespace_body(namespace: str, release_name: str, resources: list[Resource]) -> Map:
    body = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": {"name": namespace}}}
    if any((resource.kind, resource.id.name) == ("Namespace", namespace) for resource in resources):
        body = add_ownership(body, release_name, namespace)
    return body


def format_missing_namespace(namespace: str) -> str:
    return (
        f"the namespace {namespace} does not exist, and Flux creates one only with `install.createNamespace: true`; "
        "set that, or create the namespace first"
    )
