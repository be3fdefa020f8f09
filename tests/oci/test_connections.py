"""TLS, proxies and timeouts, for registries and for plain downloads."""

import os
import select
import socket
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest

from postrender import PostrenderError
from postrender.core import limits
from postrender.oci.artifacts import ArtifactRegistry
from postrender.oci.digests import resolve_digests
from postrender.tools.connections import download_url
from postrender.tools.proxies import find_proxy
from postrender.tools.urls import redact_url
from tests.support import require_programs, run_command
from tests.support.servers import DIGEST, DIGEST_RESPONSE, create_certificate, run_server

RESPONSE = (200, DIGEST_RESPONSE[1], DIGEST)
each_client = pytest.mark.parametrize(
    "fetch_digest",
    [
        pytest.param(lambda host: resolve_digests([f"{host}/app:1"])[f"{host}/app:1"], id="registry"),
        pytest.param(lambda host: download_url(f"https://{host}/file").decode(), id="url"),
    ],
)


@pytest.fixture(autouse=True)
def remove_proxy_variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def certificate_files(tmp_path_factory):
    directory, names = tmp_path_factory.mktemp("tls"), "subjectAltName=IP:127.0.0.1,IP:0.0.0.0,DNS:registry.invalid"
    authority = create_certificate(directory / "authority.crt")
    valid = create_certificate(directory / "valid.crt", names, issuer=authority)
    issued_by_leaf = create_certificate(directory / "issued_by_leaf.crt", names, issuer=valid)
    issued_by_leaf.write_text(issued_by_leaf.read_text() + valid.read_text())
    return SimpleNamespace(
        authority=authority,
        valid=valid,
        issued_by_leaf=issued_by_leaf,
        other_host=create_certificate(directory / "other.crt", "subjectAltName=DNS:other.invalid", issuer=authority),
        self_signed=create_certificate(directory / "self_signed.crt", names),
    )


@pytest.fixture
def certificates(certificate_files, monkeypatch):
    """Certificates by name. Their `authority` is trusted."""
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate_files.authority))
    return certificate_files


@each_client
def test_tls_private_ca_without_key_usage_is_accepted_as_in_crane(start_server, certificates, fetch_digest):
    require_programs("crane")
    host, _ = start_server(lambda _: RESPONSE, certificates.valid)
    assert fetch_digest(host) == run_command("crane", "digest", f"{host}/app:1").stdout.strip() == DIGEST


@each_client
@pytest.mark.parametrize("name", ["other_host", "self_signed", "issued_by_leaf"])
def test_tls_invalid_chain_or_host_is_rejected(start_server, certificates, fetch_digest, name):
    host, requests = start_server(lambda _: RESPONSE, getattr(certificates, name))
    with pytest.raises(PostrenderError, match=r"is not trusted|certificate verify failed"):
        fetch_digest(host)
    assert requests == []


def create_proxy_handler(target_host, requests):
    """Return the handler class of a proxy that connects every tunnel to `target_host`."""

    class Handler(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            requests.append((self.path, self.headers["Proxy-Authorization"]))
            with socket.create_connection(target_host.split(":")) as target:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                peers = {target: self.connection, self.connection: target}
                while data := (source := select.select(peers, [], [])[0][0]).recv(limits.MIB):
                    peers[source].sendall(data)

    return Handler


@each_client
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_proxy_with_password_tunnels_request(start_server, certificates, monkeypatch, fetch_digest, scheme):
    host, requests = start_server(lambda _: RESPONSE, certificates.valid)
    tunnels = []
    with run_server(create_proxy_handler(host, tunnels), certificates.valid if scheme == "https" else None) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://a:%40@{proxy}")
        assert fetch_digest("registry.invalid") == DIGEST
    assert tunnels == [("registry.invalid:443", "Basic YTpA")]
    assert [request.headers["Proxy-Authorization"] for request in requests] == [None]


@pytest.mark.parametrize(
    ("scheme", "exclusions", "is_direct"),
    [
        ("http", "", False),
        ("https", "", False),
        ("http", "a.invalid, 0.0.0.0/8", True),
        ("http", "192.0.2.0/24", False),
        ("http", "0.0.0.0:{port}", True),
        ("http", "0.0.0.0:1", False),
        ("http", "*", True),
    ],
)
def test_proxy_is_used_or_excluded_as_in_crane(start_server, certificates, monkeypatch, scheme, exclusions, is_direct):
    require_programs("crane")
    host, _ = start_server(lambda _: RESPONSE, certificates.valid)
    port, tunnels = host.partition(":")[2], []
    # A loopback address is never proxied. The unspecified address is, and a connection to it also reaches loopback.
    image = f"0.0.0.0:{port}/app:1"
    expected_tunnels = set() if is_direct else {(f"0.0.0.0:{port}", "Basic YTpA")}
    with run_server(create_proxy_handler(host, tunnels), certificates.valid if scheme == "https" else None) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://a:%40@{proxy}")
        monkeypatch.setenv("NO_PROXY", exclusions.format(port=port))
        assert (resolve_digests([image])[image], set(tunnels)) == (DIGEST, expected_tunnels)
        tunnels.clear()
        assert (run_command("crane", "digest", image).stdout.strip(), set(tunnels)) == (DIGEST, expected_tunnels)


@each_client
@pytest.mark.parametrize(
    ("proxy", "expected_error"),
    [
        ("socks5://me:s3cret@127.0.0.1:1", "HTTPS_PROXY names an unsupported proxy of type socks5"),
        ("http://me:s3cret@127.0.0.1:port", "HTTPS_PROXY is not a valid proxy URL"),
        ("http://", "HTTPS_PROXY is not a valid proxy URL"),
    ],
)
def test_proxy_unsupported_or_invalid_is_named(monkeypatch, fetch_digest, proxy, expected_error):
    monkeypatch.setenv("HTTPS_PROXY", proxy)
    with pytest.raises(PostrenderError, match=expected_error) as error_info:
        fetch_digest("registry.invalid")
    assert "s3cret" not in str(error_info.value)


@pytest.mark.parametrize(
    ("exclusions", "host", "is_direct"),
    [
        ("a.invalid, 192.0.2.0/24", "192.0.2.7:5000", True),
        ("192.0.2.1/25", "192.0.2.7", True),
        ("192.0.2.0/25", "192.0.2.200", False),
        ("192.0.2.0/24", "a.invalid", False),
        ("192.0.2.0/99,/,:,", "192.0.2.7", False),
        ("2001:db8::/32", "[2001:db8::1]:5000", True),
        ("2001:db8::/32", "192.0.2.7", False),
        ("2001:db8:0::1", "[2001:db8::1]", True),
        ("[2001:db8::1]:443", "[2001:db8::1]", True),
        ("2.7", "192.0.2.7", False),
        ("A.invalid", "b.a.invalid", True),
        ("a.invalid", "ba.invalid", False),
        (".a.invalid", "a.invalid", False),
        ("*.a.invalid", "b.a.invalid", True),
        ("a.invalid:443", "a.invalid", True),
        ("a.invalid:443", "a.invalid:5000", False),
        ("b.invalid,*", "a.invalid", True),
        ("", "localhost:5000", True),
    ],
)
def test_find_proxy_no_proxy_follows_go_rules(monkeypatch, exclusions, host, is_direct):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", exclusions)
    assert (find_proxy(f"https://{host}/") is None) is is_direct


@each_client
@pytest.mark.parametrize("prefix", [b"X-Padding: ", b"Content-Length: 9999\r\n\r\n"], ids=["headers", "body"])
def test_download_slow_response_exceeds_timeout(certificates, monkeypatch, fetch_digest, prefix):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + prefix)
            for _ in range(100):
                time.sleep(0.05)
                self.wfile.write(b"x")

    monkeypatch.setattr(limits, "DOWNLOAD_TIMEOUT_SECONDS", 0.3)
    with run_server(Handler, certificates.valid) as host, pytest.raises(PostrenderError, match=r"0\.3 s"):
        fetch_digest(host)


def test_list_tags_timeout_covers_all_pages(start_server, monkeypatch):
    host, _ = start_server(lambda _: time.sleep(0.01) or (200, {"Link": '<?last=1>; rel="next"'}, "{}"))
    monkeypatch.setattr(limits, "DOWNLOAD_TIMEOUT_SECONDS", 0.3)
    with closing(ArtifactRegistry(host, False)) as registry, pytest.raises(PostrenderError, match=r"limit of 0\.3 s"):
        registry.list_tags("app")


def test_download_url_redirect_to_other_host_drops_credentials(start_server):
    target_host, target_requests = start_server(lambda _: (200, {}, "content"))
    host, requests = start_server(lambda _: (302, {"Location": f"http://{target_host}/file"}, ""))
    assert download_url(f"http://a:%40@{host}/file") == b"content"
    assert [request.headers["Authorization"] for request in requests + target_requests] == ["Basic YTpA", None]


@pytest.mark.parametrize(
    ("response", "expected_error"),
    [
        ((404, {}, ""), "HTTP 404"),
        ((200, {"Content-Length": 99}, "part"), "closed early"),
        ((302, {"Location": "/again"}, ""), "too many times"),
        ((302, {"Location": "file:///absent"}, ""), "neither HTTP nor HTTPS"),
        ((302, {"Location": "http://127.0.0.1:port/"}, ""), "URL is invalid"),
    ],
)
def test_download_url_invalid_response_is_reported_without_password(start_server, response, expected_error):
    host, _ = start_server(lambda _: response)
    with pytest.raises(PostrenderError, match=expected_error) as error_info:
        download_url(f"http://me:s3cret@{host}/file")
    assert "s3cret" not in str(error_info.value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("invalid URL http://me:s3 cret@a.invalid/x", "invalid URL http://***@a.invalid/x"),
        ("http://a.invalid:80 denies git@b.invalid", "http://a.invalid:80 denies git@b.invalid"),
        ("http://a.invalid: denies git@b.invalid", "http://a.invalid: denies git@b.invalid"),
    ],
)
def test_redact_url_space_is_redacted_only_in_password(text, expected):
    assert redact_url(text) == expected
