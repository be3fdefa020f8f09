"""Resolving image tags to digests in their registries."""

import json
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from hashlib import sha256
from queue import SimpleQueue

from postrender.core.errors import DownloadError, PostrenderError, escape_control_characters
from postrender.image import reference
from postrender.oci.registry_client import RegistryClient
from postrender.oci.transport import MAX_CONNECTIONS
from postrender.tools.process import ChildProcesses

MANIFEST_MEDIA_TYPES = ", ".join(
    (
        "application/vnd.oci.image.index.v1+json",
        "application/vnd.oci.image.manifest.v1+json",
        "application/vnd.docker.distribution.manifest.list.v2+json",
        "application/vnd.docker.distribution.manifest.v2+json",
    )
)


def resolve_digests(
    images: Sequence[str], on_progress: Callable[[int], None] = lambda done_count: None
) -> dict[str, str]:
    """Return the digest of each `host/path:tag` in `images`, or raise one error that lists every failure.

    `on_progress` is called in the calling thread, with the number of finished images.
    """
    images = list(dict.fromkeys(images))
    results = _resolve_concurrently(images, on_progress)
    digests = {image: digest for image in images if isinstance(digest := results[image], str)}
    if len(digests) < len(images):
        lines = [f"  {image}: {results[image]}" for image in images if image not in digests]
        raise DownloadError(
            escape_control_characters("\n".join([f"cannot look up {len(lines)} of {len(images)} images:", *lines]))
        )
    return digests


def _resolve_concurrently(images: Sequence[str], on_progress: Callable[[int], None]) -> dict[str, str | Exception]:
    """Return the digest or the error for each of `images`.

    Each registry has its own threads, so that a slow registry does not block the others.
    """
    images_by_host: dict[str, deque[str]] = {}
    for image in images:
        images_by_host.setdefault(image.partition("/")[0], deque()).append(image)
    result_queue: SimpleQueue[tuple[str, str | Exception]] = SimpleQueue()
    credential_helpers = ChildProcesses()

    def resolve_pending_images(client: RegistryClient, pending_images: deque[str]) -> None:
        credential_helpers.register_thread()
        with suppress(IndexError):
            while True:
                image = pending_images.popleft()
                try:
                    result_queue.put((image, _fetch_digest(client, image)))
                except Exception as error:
                    result_queue.put((image, error))

    results: dict[str, str | Exception] = {}
    with ExitStack() as stack:
        stack.callback(credential_helpers.stop)
        for host, pending_images in images_by_host.items():
            client = RegistryClient(host)
            stack.callback(client.close)
            stack.callback(pending_images.clear)
            for _ in range(min(MAX_CONNECTIONS, len(pending_images))):
                # Python waits for an executor's threads at exit, so an unresponsive server would block Ctrl-C.
                threading.Thread(target=resolve_pending_images, args=(client, pending_images), daemon=True).start()
        while len(results) < len(images):
            image, result = result_queue.get()
            if not isinstance(result, str | PostrenderError):
                raise result
            results[image] = result
            on_progress(len(results))
    return results


def _fetch_digest(client: RegistryClient, image: str) -> str:
    repository, _, tag = image.partition("/")[2].rpartition(":")
    # Docker Hub does not count a HEAD as a pull.
    response = client.request("HEAD", repository, f"manifests/{tag}", MANIFEST_MEDIA_TYPES)
    if response.status == 200 and (digest := response.headers.get("Docker-Content-Digest")):
        if not reference.is_digest(digest):
            raise DownloadError("the registry returned a malformed digest; tell its administrator")
        return digest
    if response.status in (200, 405, 501):
        response = client.request("GET", repository, f"manifests/{tag}", MANIFEST_MEDIA_TYPES)
    if response.status == 404:
        raise DownloadError("not found; check the name and the tag")
    if response.status != 200:
        raise DownloadError(f"the registry returned HTTP {response.status}; check the name, or try later")
    if not _is_manifest(response.body):
        raise DownloadError("the response is not an image manifest; check that the host is a registry")
    return f"sha256:{sha256(response.body).hexdigest()}"


def _is_manifest(body: bytes) -> bool:
    try:
        return bool(json.loads(body)["schemaVersion"] == 2)
    except ValueError, TypeError, KeyError, RecursionError:
        return False
