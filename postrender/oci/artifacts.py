"""Tags, manifests and layers of OCI artifacts."""

import hashlib
import json
import re
import time
from collections.abc import Container
from contextlib import suppress

from postrender.concurrency.single_flight import SingleFlight
from postrender.core import limits
from postrender.core.errors import DownloadError, InputError, LimitError
from postrender.image import reference
from postrender.oci import docker_credentials
from postrender.oci.digests import MANIFEST_MEDIA_TYPES
from postrender.oci.registry_client import RegistryClient
from postrender.oci.transport import MAX_BODY_BYTES, Response, ServerError
from postrender.yamltree import tree
from postrender.yamltree.types import Node

_MAX_TAG_PAGES = 1000


class ArtifactRegistry:
    """A thread-safe client for the artifacts of one registry. Content is verified against its digest, if it has any."""

    def __init__(self, host: str, insecure: bool) -> None:
        self._client = RegistryClient(host, insecure, docker_credentials.get_chart_credentials)
        self._single_flight = SingleFlight()
        self._manifests: dict[tuple[str, str], Node] = {}

    def close(self) -> None:
        self._client.close()

    def list_tags(self, repository: str) -> list[str]:
        return self._single_flight.get_or_compute(repository, lambda: self._fetch_tags(repository))

    def resolve_tag(self, repository: str, tag: str) -> str:
        """Return the digest of `tag`. Every call gives the same result, even if `tag` is pushed again meanwhile."""
        if not re.fullmatch(r"(?a)\w[\w.-]{0,127}", tag):
            raise InputError(f"{tag!r} is neither a tag nor a digest; in a tag, write `_` for `+`")
        return self._single_flight.get_or_compute((repository, tag), lambda: self._fetch_digest(repository, tag))

    def _fetch_tags(self, repository: str) -> list[str]:
        tags: list[str] = []
        query, start_time = "n=1000", time.monotonic()
        for _ in range(_MAX_TAG_PAGES):
            path, elapsed_seconds = f"tags/list?{query}", time.monotonic() - start_time
            response = self._fetch(
                repository, path, "the tag list", "application/json", MAX_BODY_BYTES, elapsed_seconds
            )
            tags += map(tree.get_text, tree.get_list(_parse_json_object(response.body), "tags"))
            next_link = re.search(r'<[^>?]*\?([^>]*)>[^,]*rel="?next', response.headers.get("Link", ""))
            if not next_link:
                return tags
            query = next_link[1]
        raise LimitError(f"the tag list has more than {_MAX_TAG_PAGES} pages; pin a tag")

    def _fetch_digest(self, repository: str, tag: str) -> str:
        # As in getRevision of source-controller's ocirepository_controller.go, a GET follows a HEAD that failed.
        # Docker Hub does not count a HEAD as a pull.
        try:
            response = self._client.request("HEAD", repository, f"manifests/{tag}", MANIFEST_MEDIA_TYPES)
        except ServerError:
            raise
        except DownloadError:
            pass
        else:
            digest = response.headers.get("Docker-Content-Digest", "")
            if response.status == 200 and reference.is_digest(digest):
                return digest
        data = self._fetch(repository, f"manifests/{tag}", tag, MANIFEST_MEDIA_TYPES).body
        digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
        self._manifests[repository, digest] = _parse_json_object(data)
        return digest

    def _get_layers(self, repository: str, digest: str) -> list[Node]:
        """Return the layers of the manifest `digest`. For an index, return those of linux/amd64."""
        manifest = self._get_manifest(repository, digest)
        for child in tree.get_list(manifest, "manifests"):
            operating_system, architecture = (tree.get_text(child, "platform", key) for key in ("os", "architecture"))
            if (operating_system, architecture) in (("linux", "amd64"), ("", "")):
                manifest = self._get_manifest(repository, _get_descriptor_digest(child))
                break
        return tree.get_list(manifest, "layers")

    def download_layer(self, repository: str, artifact_digest: str, media_types: Container[str] = ()) -> bytes:
        """Download the artifact's first layer with a type in `media_types`, or of any type if that is empty."""
        layers = self._get_layers(repository, artifact_digest)
        layer_types = [tree.get_text(layer, "mediaType") for layer in layers]
        typed_layers = zip(layers, layer_types, strict=True)
        layer = next((item for item, media_type in typed_layers if media_type in (media_types or layer_types)), None)
        if layer is None:
            raise DownloadError(
                f"the artifact has no layer of the requested media type; it has {', '.join(layer_types) or 'none'}"
            )
        digest, size = _get_descriptor_digest(layer), tree.get(layer, "size")
        if not isinstance(size, int) or size > limits.MAX_INPUT_BYTES:
            raise LimitError(f"the layer's size is not within the limit of {limits.MAX_INPUT_BYTES // limits.MIB} MiB")
        data = self._fetch(repository, f"blobs/{digest}", "the layer", "*/*", max(size, MAX_BODY_BYTES)).body
        _verify_digest(data, digest)
        return data

    def _get_manifest(self, repository: str, digest: str) -> Node:
        if not reference.is_digest(digest):
            raise InputError(f"{digest!r} is not a digest; expected `sha256:` and 64 hexadecimal digits")
        if (repository, digest) not in self._manifests:
            data = self._fetch(repository, f"manifests/{digest}", digest, MANIFEST_MEDIA_TYPES).body
            _verify_digest(data, digest)
            self._manifests[repository, digest] = _parse_json_object(data)
        return self._manifests[repository, digest]

    def _fetch(
        self,
        repository: str,
        path: str,
        description: str,
        accept: str,
        limit: int = MAX_BODY_BYTES,
        elapsed_seconds: float = 0,
    ) -> Response:
        """Send a GET request for `path`, and raise unless the status is 200. `description` names `path` in errors."""
        response = self._client.request("GET", repository, path, accept, limit, elapsed_seconds)
        if response.status == 404:
            raise DownloadError(f"{description} was not found; check the URL and the version")
        if response.status != 200:
            raise DownloadError(f"the registry returned HTTP {response.status}; check the URL, or try later")
        return response


def _parse_json_object(data: bytes) -> Node:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(data), dict):
            return value
    raise DownloadError("the response is not a JSON object from a registry; check the URL")


def _get_descriptor_digest(descriptor: Node) -> str:
    if not reference.is_digest(digest := tree.get_text(descriptor, "digest")):
        raise DownloadError("the manifest has a malformed digest; push the artifact again")
    return digest


def _verify_digest(data: bytes, digest: str) -> None:
    algorithm, _, expected = digest.partition(":")
    if hashlib.new(algorithm, data).hexdigest() != expected:
        raise DownloadError(f"the content from the registry does not match {digest}; tell its administrator")
