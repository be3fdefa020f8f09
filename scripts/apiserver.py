"""A real etcd and kube-apiserver on loopback, with no nodes, for tests, benchmarks and generators."""

import json
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

UNPRIVILEGED_CONTEXT = "unprivileged"


def find_free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in sockets]


@contextmanager
def run_in_background(command: list[str], log_path: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Run `command` with its output in `log_path`, and kill it when the context exits."""
    with log_path.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def run_api_server(directory: Path) -> Iterator[Path]:
    """Run the servers in `directory`, and yield an administrator's kubeconfig. UNPRIVILEGED_CONTEXT has no
    permissions.
    """
    client_port, peer_port, port = find_free_ports(3)
    etcd_url, peer_url, server_url = (
        f"http://127.0.0.1:{client_port}",
        f"http://127.0.0.1:{peer_port}",
        f"https://127.0.0.1:{port}",
    )
    tokens = {"admin": secrets.token_hex(16), UNPRIVILEGED_CONTEXT: secrets.token_hex(16)}
    groups = {"admin": "system:masters", UNPRIVILEGED_CONTEXT: "nobody"}
    (directory / "tokens.csv").write_text("".join(f"{tokens[user]},{user},{user},{groups[user]}\n" for user in tokens))
    key_path = directory / "sa.key"
    subprocess.run(["openssl", "genrsa", "-out", key_path, "2048"], check=True, capture_output=True)
    etcd_flags = {
        "data-dir": directory / "etcd",
        "listen-client-urls": etcd_url,
        "advertise-client-urls": etcd_url,
        "listen-peer-urls": peer_url,
        "initial-advertise-peer-urls": peer_url,
        "initial-cluster": f"default={peer_url}",
    }
    server_flags = {
        "etcd-servers": etcd_url,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": port,
        "cert-dir": directory / "certs",
        "token-auth-file": directory / "tokens.csv",
        "authorization-mode": "RBAC",
        "service-account-key-file": key_path,
        "service-account-signing-key-file": key_path,
        "service-account-issuer": server_url,
        "service-cluster-ip-range": "10.96.0.0/16",
        "endpoint-reconciler-type": "none",
        "disable-admission-plugins": "ServiceAccount",
        "allow-privileged": "true",
    }
    kubeconfig = directory / "kubeconfig"
    kubeconfig.write_text(json.dumps(_create_kubeconfig(server_url, directory / "certs" / "apiserver.crt", tokens)))
    kubeconfig.chmod(0o600)
    with ExitStack() as stack:
        for program, flags in (("etcd", etcd_flags), ("kube-apiserver", server_flags)):
            command = [program, *(f"--{flag}={value}" for flag, value in flags.items())]
            stack.enter_context(run_in_background(command, directory / f"{program}.log"))
        _wait_until_ready(kubeconfig, directory)
        yield kubeconfig


def _create_kubeconfig(server: str, certificate: Path, tokens: dict[str, str]) -> dict[str, object]:
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "admin",
        "clusters": [{"name": "test", "cluster": {"server": server, "certificate-authority": str(certificate)}}],
        "users": [{"name": user, "user": {"token": token}} for user, token in tokens.items()],
        "contexts": [{"name": user, "context": {"cluster": "test", "user": user}} for user in tokens],
    }


def _wait_until_ready(kubeconfig: Path, directory: Path) -> None:
    deadline = time.monotonic() + 120
    for path in ("/readyz", "/api/v1/namespaces/default"):
        probe = ["kubectl", f"--kubeconfig={kubeconfig}", "--request-timeout=5s", "get", f"--raw={path}"]
        while subprocess.run(probe, capture_output=True, check=False).returncode:
            if time.monotonic() > deadline:
                raise TimeoutError((directory / "kube-apiserver.log").read_text()[-2000:])
            time.sleep(0.2)
