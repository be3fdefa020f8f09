"""Challenges, token services and redirects on fake servers, compared with crane."""

from base64 import b64encode
from urllib.parse import parse_qs, urlsplit

import pytest

from postrender import PostrenderError
from postrender.oci.challenges import parse_challenges
from postrender.oci.digests import resolve_digests
from tests.support import require_programs, run_command
from tests.support.servers import DIGEST, DIGEST_RESPONSE

AUTH = b64encode(b"user:s3cret").decode()
TOKEN_RESPONSE = (200, {}, '{"token": "granted"}')
SCOPE = "repository:prefix/app:pull"


def get_scopes(request):
    return parse_qs(request.body or urlsplit(request.path).query).get("scope", [])


@pytest.fixture
def start_registry(start_server):
    """Return a function that starts a registry with its own token service, which `handle_token_request` implements."""

    def start_bearer_registry(handle_token_request=lambda _: TOKEN_RESPONSE):
        def handle_request(request):
            if request.path.startswith("/token"):
                return handle_token_request(request)
            if request.headers["Authorization"] == "Bearer granted":
                return DIGEST_RESPONSE
            return 401, {"WWW-Authenticate": f'{ping_headers["WWW-Authenticate"]},scope="{SCOPE}"'}, ""

        ping_headers = {}
        host, requests = start_server(handle_request, ping_response=(401, ping_headers, ""))
        ping_headers["WWW-Authenticate"] = f'Bearer realm="http://{host}/token",service="shop"'
        return host, requests

    return start_bearer_registry


def resolve_digest(host):
    return resolve_digests([f"{host}/app:1"])[f"{host}/app:1"]


def get_crane_digest(host):
    require_programs("crane")
    return run_command("crane", "digest", f"{host}/app:1").stdout.strip()


def test_token_request_has_challenge_scope_first(start_registry):
    host, _ = start_registry(
        lambda request: TOKEN_RESPONSE if get_scopes(request)[0] == SCOPE else (200, {}, '{"token": "denied"}')
    )
    assert resolve_digest(host) == get_crane_digest(host) == DIGEST


def test_identity_token_post_not_found_falls_back_to_get(start_registry, write_docker_config):
    host, requests = start_registry(lambda request: (404, {}, "") if request.command == "POST" else TOKEN_RESPONSE)
    write_docker_config(auths={host: {"auth": AUTH, "identitytoken": "refresh-me"}})
    assert resolve_digest(host) == DIGEST
    post_request, get_request = (request for request in requests if request.path.startswith("/token"))
    assert get_scopes(post_request) == [f"{SCOPE} repository:app:pull"]
    assert (get_request.headers["Authorization"], "refresh-me" in get_request.path) == (f"Basic {AUTH}", False)
    assert get_crane_digest(host) == DIGEST


def test_registry_token_is_used_without_token_service(start_registry, write_docker_config):
    host, _ = start_registry(lambda _: (401, {}, ""))
    write_docker_config(auths={host: {"registrytoken": "granted"}})
    assert resolve_digest(host) == get_crane_digest(host) == DIGEST


def test_credential_helper_missing_still_resolves_public_image(start_registry, write_docker_config):
    host, _ = start_registry()
    write_docker_config(credsStore="absent")
    assert resolve_digest(host) == DIGEST
    # crane runs the helper before any challenge, so it resolves the image only without the helper.
    require_programs("crane")
    assert "docker-credential-absent" in run_command("crane", "digest", f"{host}/app:1", check=False).stderr
    write_docker_config()
    assert get_crane_digest(host) == DIGEST


@pytest.fixture
def start_redirecting_registry(start_server, write_docker_config):
    """Return a function that starts a registry which needs a password, and then redirects to `target_host`."""

    def start_private_registry(target_host):
        redirect = (307, {"Location": f"http://{target_host}/v2/prefix/app/manifests/1"}, "")
        challenge = (401, {"WWW-Authenticate": "Basic"}, "")
        host, _ = start_server(lambda request: redirect if request.headers["Authorization"] else challenge)
        write_docker_config(auths={host: {"auth": AUTH, "identitytoken": "s3cret"}})
        return host

    return start_private_registry


def test_redirect_target_challenge_gets_anonymous_token(start_registry, start_redirecting_registry):
    target_host, requests = start_registry()
    assert resolve_digest(start_redirecting_registry(target_host)) == DIGEST
    assert [(request.headers["Authorization"], request.body, get_scopes(request)) for request in requests] == [
        (None, "", []),
        (None, "", [SCOPE]),
        ("Bearer granted", "", []),
    ]


def test_redirect_target_gets_no_credentials_as_in_crane(start_server, start_redirecting_registry):
    # The target makes no challenge, as crane 0.21.6 fails on one. handleCrossHostChallenge in bearer.go is newer.
    target_host, requests = start_server(lambda _: DIGEST_RESPONSE)
    host = start_redirecting_registry(target_host)
    assert resolve_digest(host) == get_crane_digest(host) == DIGEST
    assert [request.headers["Authorization"] for request in requests] == [None, None]


@pytest.mark.parametrize("token_response", [(401, {}, ""), (200, {}, '{"token": "denied"}')])
def test_redirect_target_denial_names_target(start_registry, start_redirecting_registry, token_response):
    target_host, _ = start_registry(lambda _: token_response)
    with pytest.raises(PostrenderError, match=f"not allowed by {target_host}"):
        resolve_digest(start_redirecting_registry(target_host))


def test_redirect_target_basic_challenge_gets_no_credentials(start_server, start_redirecting_registry):
    target_host, requests = start_server(lambda _: (401, {"WWW-Authenticate": "Basic"}, ""))
    with pytest.raises(PostrenderError, match="receives no credentials"):
        resolve_digest(start_redirecting_registry(target_host))
    assert [request.headers["Authorization"] for request in requests] == [None]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ('Bearer realm="a",scope="r:b:pull,push"', {"bearer": {"realm": "a", "scope": "r:b:pull,push"}}),
        ('Basic realm="x, Bearer y", BEARER Realm = b', {"basic": {"realm": "x, Bearer y"}, "bearer": {"realm": "b"}}),
        (r'Bearer realm="a\"b", Other scope="c"', {"bearer": {"realm": 'a"b'}, "other": {"scope": "c"}}),
        ('="', {}),
    ],
)
def test_parse_challenges_assigns_parameters_to_their_scheme(header, expected):
    assert parse_challenges(header) == expected
