"""The live Secrets of a release's namespace, from which a chart's `lookup` may copy values into other objects."""

from urllib.parse import quote

from postrender.core.errors import warn
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import decode_secret_value
from postrender.tools.dry_run_client import DryRunClient
from postrender.yamltree import tree


def read_namespace_secrets(client: DryRunClient, namespace: str, planned: list[Resource]) -> list[Resource]:
    """Return the Secrets in `namespace` other than Helm's records. Warn if they cannot be listed.

    A value that is part of `namespace` or of a name in `planned`, as a user name often is, is omitted. Redacting
    those names would show the value, and hide which objects change.
    """
    response = client.send_request("GET", f"/api/v1/namespaces/{quote(namespace)}/secrets", labelSelector="owner!=helm")
    if not response.is_success:
        problem = "cannot list the Secrets, so a value that the chart reads with `lookup` is not redacted"
        warn("incomplete-result", f"namespace {namespace}: {problem}: {response.message}")
    names = "\n".join([namespace, *(resource.id.name for resource in planned)])
    secrets = []
    for item in tree.get_list(response.body, "items"):
        entries = tree.get_map(item, "data").items()
        data = {key: value for key, value in entries if decode_secret_value(value) not in names}
        secrets.append(Resource({"kind": "Secret", "data": data}))
    return secrets
