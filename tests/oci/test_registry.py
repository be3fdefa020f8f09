"""Digests from a real registry, compared with crane's. A fake server covers what that registry cannot do."""

import json
import signal
import socket
import subprocess
import sys
from base64 import b64encode
from hashlib import sha256
from urllib.parse import parse_qs, urlsplit

import pytest

from postrender import PostrenderError
from postrender.oci import docker_credentials, transport
from postrender.oci.digests import resolve_digests
from postrender.oci.docker_credentials import Credentials
from postrender.oci.registry_client import get_https_url
from scripts.apiserver import find_free_ports
from scripts.registry import DOCKER, OCI, USER, push_image, run_registry
from tests.support import ROOT, require_programs, run_command, write_files
from tests.support.servers import DIGEST, DIGEST_RESPONSE

PASSWORD = "s3cret:pässword"
AUTH = b64encode(f"{USER}:{PASSWORD}".encode()).decode()
MANIFEST = '{"schemaVersion": 2}'


@pytest.fixture(scope="module")
def private_registry(tmp_path_factory):
    require_programs("docker-registry")
    with run_registry(tmp_path_factory.mktemp("registry"), PASSWORD) as host:
        push_image(host, "app:1", password=PASSWORD)
        push_image(host, "app:2", password=PASSWORD)
        yield host


def get_crane_digests(images):
    require_programs("crane")
    return {image: run_command("crane", "digest", image).stdout.strip() for image in images}


def get_resolve_error(*images):
    with pytest.raises(PostrenderError) as error_info:
        resolve_digests(images)
    assert "s3cret" not in str(error_info.value)
    assert AUTH not in str(error_info.value)
    return str(error_info.value)


def create_bearer_handler(realm):
    challenge = (401, {"WWW-Authenticate": f'Bearer realm="{realm}",service="shop", Basic realm="other"'}, "")
    return lambda request: DIGEST_RESPONSE if request.headers["Authorization"] == "Bearer granted" else challenge


@pytest.mark.parametrize("media_types", [OCI, DOCKER], ids=["oci", "docker"])
def test_resolve_digests_real_registry_matches_crane(registry, media_types):
    expected = {
        f"{registry}/team/one:1": push_image(registry, "team/one:1", media_types=media_types),
        f"{registry}/many:v2": push_image(
            registry, "many:v2", architectures=["amd64", "arm64"], media_types=media_types
        ),
    }
    progress_counts = []
    assert resolve_digests([*expected, *expected], progress_counts.append) == get_crane_digests(expected) == expected
    assert progress_counts == [1, 2]


def test_resolve_digests_no_images_returns_empty_mapping():
    assert resolve_digests([]) == {}


def test_resolve_digests_more_images_than_threads_keeps_order(registry):
    host = registry.replace("127.0.0.1", "localhost")
    expected = {f"{host}/app{index}:1": push_image(registry, f"app{index}:1") for index in range(30)}
    assert list(resolve_digests(list(expected)).items()) == list(expected.items())


def test_resolve_digests_several_failures_lists_each(registry, private_registry, capfd):
    push_image(registry, "app:1")
    closed_host = f"127.0.0.1:{find_free_ports(1)[0]}"
    hosts = (closed_host, private_registry, "localhost:99999")
    assert get_resolve_error(
        f"{registry}/app:1", f"{registry}/app:2", *(f"{host}/app:1" for host in hosts)
    ).splitlines() == [
        "cannot look up 4 of 5 images:",
        f"  {registry}/app:2: not found; check the name and the tag",
        f"  {closed_host}/app:1: cannot reach {closed_host} (connection refused); check the name and your network",
        f"  {private_registry}/app:1: not allowed without credentials; "
        f"check the name, or run `docker login {private_registry}`",
        "  localhost:99999/app:1: localhost:99999 is, or leads to, an invalid address; check the name",
    ]
    assert capfd.readouterr() == ("", "")


def test_stored_password_correct_resolves_digest(private_registry, write_docker_config):
    images = [f"{private_registry}/app:1"]
    write_docker_config(auths={private_registry: {"auth": AUTH}})
    assert resolve_digests(images) == get_crane_digests(images)


def test_stored_password_wrong_is_reported(private_registry, write_docker_config):
    write_docker_config(auths={private_registry: {"username": USER, "password": "s3cret but wrong"}})
    assert "not allowed with the stored credentials" in get_resolve_error(f"{private_registry}/app:1")


def test_stored_password_for_other_port_is_not_sent(private_registry, write_docker_config):
    write_docker_config(auths={"127.0.0.1": {"auth": AUTH}})
    assert "not allowed without credentials" in get_resolve_error(f"{private_registry}/app:1")


@pytest.mark.parametrize("is_default_store", [True, False])
def test_credential_helper_several_images_runs_once(
    private_registry, write_docker_config, install_credential_helper, tmp_path, is_default_store
):
    install_credential_helper(f"echo '{json.dumps({'Username': USER, 'Secret': PASSWORD})}'")
    write_docker_config(
        credsStore="test" if is_default_store else "absent",
        credHelpers={} if is_default_store else {private_registry: "test"},
    )
    images = [f"{private_registry}/app:1", f"{private_registry}/app:2"]
    digests = resolve_digests(images)
    assert (tmp_path / "helper.log").read_text() == f"get {private_registry}\n"
    # crane would ask the general helper too.
    write_docker_config(credHelpers={private_registry: "test"})
    assert digests == get_crane_digests(images)


def test_docker_auth_config_overrides_config_file(private_registry, write_docker_config, monkeypatch):
    write_docker_config(auths={private_registry: {"username": USER, "password": "wrong"}})
    monkeypatch.setenv("DOCKER_AUTH_CONFIG", json.dumps({"auths": {private_registry: {"auth": AUTH}}}))
    images = [f"{private_registry}/app:1"]
    assert resolve_digests(images) == get_crane_digests(images)


@pytest.mark.parametrize("value", ["{s3cret", json.dumps({"auths": {"other.invalid": {"auth": "YTpi"}}})])
def test_docker_auth_config_without_host_uses_config_file(private_registry, write_docker_config, monkeypatch, value):
    write_docker_config(auths={private_registry: {"auth": AUTH}})
    monkeypatch.setenv("DOCKER_AUTH_CONFIG", value)
    images = [f"{private_registry}/app:1"]
    assert resolve_digests(images) == get_crane_digests(images)


@pytest.mark.parametrize("value", ["{s3cret", "[]", '{"auths": 1}', '{"auths": {"HOST": {"auth": "s3cret"}}}'])
def test_docker_auth_config_malformed_is_reported(private_registry, monkeypatch, value):
    monkeypatch.setenv("DOCKER_AUTH_CONFIG", value.replace("HOST", private_registry))
    assert "DOCKER_AUTH_CONFIG is not a valid Docker config" in get_resolve_error(f"{private_registry}/app:1")


def test_credential_helper_empty_name_selects_auths(private_registry, write_docker_config, install_credential_helper):
    install_credential_helper("""echo '{"Username": "other", "Secret": "wrong"}'""")
    write_docker_config(credsStore="test", credHelpers={private_registry: ""}, auths={private_registry: {"auth": AUTH}})
    assert docker_credentials.get_registry_credentials(private_registry) == Credentials(USER, PASSWORD)


def test_credential_helper_missing_is_reported(private_registry, write_docker_config):
    write_docker_config(credsStore="test")
    assert "docker-credential-test was not found on PATH" in get_resolve_error(f"{private_registry}/app:1")


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("echo s3cret; echo s3cret >&2; exit 1", "docker-credential-test failed"),
        ("echo s3cret", "docker-credential-test failed"),
        ("echo []", "docker-credential-test failed"),
        ("echo credentials not found in native keychain; exit 1", "not allowed without credentials"),
    ],
)
def test_credential_helper_without_credentials_is_reported(
    private_registry, write_docker_config, install_credential_helper, script, expected
):
    write_docker_config(credsStore="test")
    install_credential_helper(script)
    assert expected in get_resolve_error(f"{private_registry}/app:1")


@pytest.mark.parametrize("content", ["{s3cret", "[]", '{"auths": {"HOST": {"auth": "s3cret"}}}'])
def test_docker_config_malformed_is_reported(private_registry, tmp_path, content):
    write_files(tmp_path, {"config.json": content.replace("HOST", private_registry)})
    assert "is not a valid Docker config" in get_resolve_error(f"{private_registry}/app:1")


def test_get_https_url_docker_hub_returns_api_host():
    assert get_https_url("docker.io") == "https://registry-1.docker.io/v2/"


@pytest.mark.parametrize(
    ("host", "expected"), [("docker.io", Credentials(USER, PASSWORD)), ("docker.io.example", None)]
)
def test_registry_credentials_docker_hub_key_applies_only_to_docker_hub(write_docker_config, host, expected):
    write_docker_config(auths={"https://index.docker.io/v1/": {"auth": AUTH}})
    assert docker_credentials.get_registry_credentials(host) == expected


def test_credential_helper_for_docker_hub_receives_index_url(write_docker_config, install_credential_helper, tmp_path):
    write_docker_config(credsStore="test")
    install_credential_helper("""echo '{"Username": "<token>", "Secret": "s3cret"}'""")
    assert docker_credentials.get_registry_credentials("docker.io") == Credentials(identity_token="s3cret")
    assert (tmp_path / "helper.log").read_text() == "get https://index.docker.io/v1/\n"


def test_resolve_digests_tls_on_loopback_requires_trusted_certificate(tmp_path, monkeypatch):
    require_programs("docker-registry", "openssl")
    certificate, key = tmp_path / "tls.crt", tmp_path / "tls.key"
    options = "req -x509 -nodes -newkey rsa:2048 -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split()
    run_command("openssl", *options, "-out", certificate, "-keyout", key)
    with run_registry(tmp_path, tls=(certificate, key)) as host:
        assert "is not trusted" in get_resolve_error(f"{host}/app:1")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        require_programs("crane")
        run_command("tar", "-cf", "layer.tar", "tls.crt")
        run_command("crane", "append", "--new_layer=layer.tar", f"--new_tag={host}/app:1")
        assert resolve_digests([f"{host}/app:1"]) == get_crane_digests([f"{host}/app:1"])


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("https://a.example", "https://b.example/token", True),
        ("http://[::1]:5000", "http://127.8.0.1/token", True),
        ("https://a.example", "http://a.example/token", False),
        ("https://a.example", "http://localhost/token", False),
        ("http://localhost", "http://localhost.example/token", False),
        ("http://localhost", "http://127.0.0.1@a.example/token", False),
        ("http://localhost", "file:///token", False),
    ],
)
def test_is_safe_redirect_plain_http_is_allowed_only_on_loopback(source, target, expected):
    assert transport.is_safe_redirect(source, target) is expected


@pytest.mark.parametrize("entry", [{}, {"auth": AUTH}, {"identitytoken": "s3cret"}], ids=["none", "password", "token"])
def test_token_service_each_credential_type_authorizes_request(start_server, write_docker_config, entry):
    key = "access_token" if "identitytoken" in entry else "token"
    token_host, token_requests = start_server(lambda _: (200, {}, json.dumps({key: "granted"})))
    host, requests = start_server(create_bearer_handler(f"http://{token_host}/token"))
    write_docker_config(auths={host: entry})
    assert resolve_digests([f"{host}/team/app:1"]) == {f"{host}/team/app:1": DIGEST}
    assert [request.headers["Authorization"] for request in requests] == [None, "Bearer granted"]
    (request,) = token_requests
    query = parse_qs(request.body or urlsplit(request.path).query)
    assert (query["service"], query["scope"]) == (["shop"], ["repository:team/app:pull"])
    assert request.headers["Authorization"] == (f"Basic {AUTH}" if "auth" in entry else None)
    assert parse_qs(request.body).get("refresh_token") == (["s3cret"] if "identitytoken" in entry else None)


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [(401, "s3cret", "docker login"), (200, "s3cret", "no token"), (200, '{"token": "s3cret\\n"}', "no token")],
)
def test_token_service_without_token_is_reported(start_server, status, body, expected):
    token_host, _ = start_server(lambda _: (status, {}, body))
    host, _ = start_server(create_bearer_handler(f"http://{token_host}/token"))
    assert expected in get_resolve_error(f"{host}/app:1")


@pytest.mark.parametrize("head_status", [200, 405])
def test_resolve_digests_head_without_digest_hashes_body(start_server, head_status):
    host, _ = start_server(lambda request: (head_status if request.command == "HEAD" else 200, {}, MANIFEST))
    assert resolve_digests([f"{host}/app:1"]) == {f"{host}/app:1": f"sha256:{sha256(MANIFEST.encode()).hexdigest()}"}


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ((200, {"Docker-Content-Digest": "sha256:abc"}, ""), "malformed digest"),
        ((200, {}, "<html>"), "not an image manifest"),
        ((200, {"Content-Length": 99}, MANIFEST), "closed the connection"),
        ((302, {"Location": "/again"}, ""), "redirects too many times"),
        ((500, {}, ""), "HTTP 500"),
        ((503, {}, ""), "is unavailable"),
    ],
)
def test_resolve_digests_invalid_response_is_reported(start_server, response, expected):
    host, _ = start_server(lambda _: response)
    assert expected in get_resolve_error(f"{host}/app:1")


def test_transport_busy_server_is_retried(start_server, monkeypatch):
    headers = []
    monkeypatch.setattr(transport, "get_retry_delay", lambda header, _: headers.append(header) or 0)
    responses = iter([(429, {"Retry-After": "7"}, ""), (503, {}, ""), DIGEST_RESPONSE])
    host, _ = start_server(lambda _: next(responses))
    assert resolve_digests([f"{host}/app:1"]) == {f"{host}/app:1": DIGEST}
    assert headers == ["7", ""]


@pytest.mark.parametrize(
    ("header", "expected_seconds"),
    [("7", 7), ("9999", 15), ("Fri, 01 Jan 2100 00:00:00 GMT", 15), ("soon", 1), ("", 1)],
)
def test_get_retry_delay_header_is_parsed_and_clamped(header, expected_seconds):
    assert transport.get_retry_delay(header, 1) == expected_seconds


def test_resolve_digests_persistent_rate_limit_stops_requests(start_server):
    host, requests = start_server(lambda _: (429, {}, ""))
    assert get_resolve_error(*(f"{host}/app:{tag}" for tag in range(100))).count("limits the rate") == 100
    assert len(requests) <= 4 * transport.MAX_CONNECTIONS


@pytest.mark.parametrize("timeout_name", ["oci.transport.READ_TIMEOUT_SECONDS", "core.limits.DOWNLOAD_TIMEOUT_SECONDS"])
def test_resolve_digests_unresponsive_registry_times_out_once(monkeypatch, timeout_name):
    monkeypatch.setattr(f"postrender.{timeout_name}", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        host = f"127.0.0.1:{listener.getsockname()[1]}"
        assert get_resolve_error(*(f"{host}/app:{tag}" for tag in range(100))).count(" response ") == 100
        with listener.accept()[0], pytest.raises(BlockingIOError):
            listener.setblocking(False)
            listener.accept()


def test_resolve_digests_sigint_with_unresponsive_registry_exits():
    code = (
        "import signal, sys; from postrender.oci import digests, transport; transport.READ_TIMEOUT_SECONDS = 600;"
        "signal.signal(signal.SIGINT, signal.default_int_handler); digests.resolve_digests(sys.argv[1:])"
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        command = [sys.executable, "-c", code, f"127.0.0.1:{listener.getsockname()[1]}/app:1"]
        with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.DEVNULL) as process, listener.accept()[0]:
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=30) == -signal.SIGINT
