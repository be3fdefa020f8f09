import json
from contextlib import ExitStack

import pytest

from postrender.oci import transport
from tests.support import write_files
from tests.support.servers import create_handler, run_server


@pytest.fixture(autouse=True)
def write_docker_config(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.delenv("DOCKER_AUTH_CONFIG", raising=False)
    monkeypatch.setattr(transport, "RETRY_DELAYS", (0, 0, 0))
    return lambda **config: write_files(tmp_path, {"config.json": json.dumps(config)})


@pytest.fixture
def install_credential_helper(tmp_path, monkeypatch):
    """Return a function that installs a shell `script` as `docker-credential-test`, which logs to `helper.log`."""

    def install_script(script):
        path = tmp_path / "docker-credential-test"
        path.write_text(f'#!/bin/sh\necho "$1 $(cat)" >>"{tmp_path}/helper.log"\n{script}\n')
        path.chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    return install_script


@pytest.fixture
def start_server():
    """Return a function that starts a server, and returns its host and the list of received requests.

    The function's `handle_request(request)` argument returns a status, headers and a body.
    """

    def start_fake_server(handle_request, certificate=None, **options):
        requests = []
        handler_class = create_handler(handle_request, requests, **options)
        return stack.enter_context(run_server(handler_class, certificate)), requests

    with ExitStack() as stack:
        yield start_fake_server
