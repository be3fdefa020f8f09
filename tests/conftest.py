import os
import secrets
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from scripts import apiserver
from scripts.registry import run_registry
from tests.support import HELMS, require_programs, run_command
from tests.support.sops import create_age_key, write_encrypted_file

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), derandomize=False, max_examples=10_000)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def isolated_environment(tmp_path_factory):
    """No test sees the user's home directory, cluster, Helm directories, git settings or config."""
    home = tmp_path_factory.mktemp("helm")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("HELM_", "POSTRENDER_", "GIT_", "NO_COLOR"))]:
            patch.delenv(name)
        # The installation tests still need the package index that the user configured for pip.
        pip_config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "pip", "pip.conf")
        patch.setenv("PIP_CONFIG_FILE", os.environ.get("PIP_CONFIG_FILE", str(pip_config)))
        for name in [name for name in os.environ if name.startswith(("XDG_", "SOPS_", "KUBERC", "KUBECTL_"))]:
            patch.delenv(name)
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        for name in ("CACHE", "CONFIG", "DATA"):
            patch.setenv(f"HELM_{name}_HOME", str(home / name.lower()))
        # Were it empty, helm and kubectl would try localhost:8080, where the user may have a proxy.
        (port,) = apiserver.find_free_ports(1)
        (home / "kubeconfig").write_text(
            "# No server is there.\n{apiVersion: v1, kind: Config, current-context: none, "
            "contexts: [{name: none, context: {cluster: none}}], "
            f"clusters: [{{name: none, cluster: {{server: 'http://127.0.0.1:{port}'}}}}]}}"
        )
        patch.setenv("KUBECONFIG", str(home / "kubeconfig"))
        patch.setenv("KUBECACHEDIR", str(home / "kube-cache"))
        patch.setenv("DOCKER_CONFIG", str(home / "docker"))
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        patch.setenv("no_proxy", "127.0.0.1,localhost")
        yield


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=HELMS, ids="helm{}".format)
def helm(request, monkeypatch, tmp_path):
    """Each real Helm in turn, with a plugins directory of its own."""
    require_programs(HELMS[request.param])
    program = shutil.which(HELMS[request.param])
    monkeypatch.setenv("HELM_BIN", program)
    monkeypatch.setenv("HELM_PLUGINS", str(tmp_path / ".plugins"))
    assert run_command(program, "version", "--short").stdout.startswith(f"v{request.param}.")
    return program


@pytest.fixture(scope="session")
def kubeconfig(tmp_path_factory, isolated_environment):
    require_programs("etcd", "kube-apiserver", "kubectl", "openssl")
    directory = tmp_path_factory.mktemp("apiserver")
    with apiserver.run_api_server(directory) as path:
        yield path
    shutil.rmtree(directory)


@pytest.fixture
def namespace(kubeconfig, monkeypatch):
    """The name of a namespace that does not exist yet, in a real API server."""
    monkeypatch.setenv("KUBECONFIG", str(kubeconfig))
    return f"test-{secrets.token_hex(4)}"


@pytest.fixture
def registry(tmp_path_factory):
    """`127.0.0.1:PORT` of a real, empty image registry that needs no password."""
    require_programs("docker-registry")
    with run_registry(tmp_path_factory.mktemp("registry")) as host:
        yield host


@pytest.fixture(scope="session")
def age_key(tmp_path_factory):
    """The file and the recipient of an age key."""
    require_programs("sops", "age-keygen")
    return create_age_key(tmp_path_factory.mktemp("age"))


@pytest.fixture
def encrypt_file(age_key, tmp_path, monkeypatch):
    """A function that writes an encrypted file, which sops can then decrypt, and returns the file's text."""
    key_file, recipient = age_key
    monkeypatch.setenv("SOPS_AGE_KEY_FILE", str(key_file))
    return lambda name, plaintext, *flags: write_encrypted_file(tmp_path / name, plaintext, recipient, *flags)


@pytest.fixture
def web(tmp_path):
    """An HTTP server on loopback, with its `directory`, its `url` and the paths of its `requests`."""

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            server.requests.append(self.path)

        def log_message(self, *_):
            pass

    directory = tmp_path / ".web"
    directory.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=directory)) as server:
        server.directory, server.url, server.requests = directory, f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
