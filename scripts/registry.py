"""A real image registry on loopback, and tiny images to put in it, for tests and benchmarks."""

import json
import socket
import time
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from hashlib import sha256
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

lazy import bcrypt

from scripts import apiserver

USER = "tester"
# The media types of a config, a manifest and an index.
OCI = tuple(f"application/vnd.oci.image.{kind}.v1+json" for kind in ("config", "manifest", "index"))
DOCKER = tuple(
    f"application/vnd.docker.{kind}+json"
    for kind in ("container.image.v1", "distribution.manifest.v2", "distribution.manifest.list.v2")
)


@contextmanager
def run_registry(directory: Path, password: str = "", tls: tuple[Path, Path] | None = None) -> Iterator[str]:
    """Run a registry and yield `127.0.0.1:PORT`. `password` restricts access to `USER`; `tls` is (certificate, key)."""
    directory.mkdir(parents=True, exist_ok=True)
    (port,) = apiserver.find_free_ports(1)
    host = f"127.0.0.1:{port}"
    config = {
        "version": "0.1",
        "log": {"level": "error", "accesslog": {"disabled": True}},
        "storage": {"inmemory": {}},
        "http": {"addr": host, **({"tls": {"certificate": str(tls[0]), "key": str(tls[1])}} if tls else {})},
    }
    if password:
        # The registry supports only bcrypt hashes.
        htpasswd_path = directory / f"registry-{port}.htpasswd"
        htpasswd_path.write_text(f"{USER}:{bcrypt.hashpw(password.encode(), bcrypt.gensalt(4)).decode()}\n")
        config["auth"] = {"htpasswd": {"realm": "test", "path": str(htpasswd_path)}}
    config_path, log_path = directory / f"registry-{port}.json", directory / f"registry-{port}.log"
    config_path.write_text(json.dumps(config))
    with apiserver.run_in_background(["docker-registry", "serve", str(config_path)], log_path) as server:
        deadline = time.monotonic() + 30
        while not _is_listening(port):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"docker-registry did not start: {log_path.read_text()[-2000:]}")
            time.sleep(0.02)
        yield host


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def push_image(
    host: str,
    image: str,
    *,
    password: str = "",
    content: str = "",
    architectures: Sequence[str] = (),
    media_types: Sequence[str] = OCI,
) -> str:
    """Push `image` (`repository:tag`) with no layers, and return its digest, which depends on `image` and `content`.

    With `architectures`, push a multi-platform index.
    """
    repository, _, tag = image.rpartition(":")
    config_type, manifest_type, index_type = media_types
    auth_headers = {"Authorization": f"Basic {b64encode(f'{USER}:{password}'.encode()).decode()}"} if password else {}
    with closing(HTTPConnection(host, timeout=30)) as connection:

        def send_request(
            method: str, path: str, body: bytes = b"", content_type: str = "application/octet-stream"
        ) -> str:
            connection.request(method, path, body, {"Content-Type": content_type, **auth_headers})
            response = connection.getresponse()
            response_body = response.read()
            if response.status >= 300:
                raise RuntimeError(f"cannot push {image}: {response.status} {response_body!r}")
            return response.headers["Location"]

        manifests = []
        for architecture in architectures or ["amd64"]:
            platform = {"os": "linux", "architecture": architecture}
            labels = {"Labels": {"image": image, "content": content}}
            config = _encode_json(**platform, config=labels, rootfs={"type": "layers", "diff_ids": []})
            upload_url = urlsplit(send_request("POST", f"/v2/{repository}/blobs/uploads/"))
            send_request("PUT", f"{upload_url.path}?{upload_url.query}&digest={_compute_digest(config)}", config)
            body = _encode_json(
                schemaVersion=2, mediaType=manifest_type, config=_create_descriptor(config_type, config), layers=[]
            )
            send_request(
                "PUT",
                f"/v2/{repository}/manifests/{_compute_digest(body) if architectures else tag}",
                body,
                manifest_type,
            )
            manifests.append({**_create_descriptor(manifest_type, body), "platform": platform})
        if architectures:
            body = _encode_json(schemaVersion=2, mediaType=index_type, manifests=manifests)
            send_request("PUT", f"/v2/{repository}/manifests/{tag}", body, index_type)
    return _compute_digest(body)


def _encode_json(**fields: object) -> bytes:
    return json.dumps(fields).encode()


def _compute_digest(data: bytes) -> str:
    return f"sha256:{sha256(data).hexdigest()}"


def _create_descriptor(media_type: str, data: bytes) -> dict[str, object]:
    return {"mediaType": media_type, "digest": _compute_digest(data), "size": len(data)}
