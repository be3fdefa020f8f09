"""Authenticated requests to one registry, as in go-containerregistry's pkg/v1/remote/transport/bearer.go."""

import json
import re
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from copy import copy
from urllib.parse import urlencode

from urllib3.exceptions import LocationValueError

from postrender.concurrency.single_flight import SingleFlight
from postrender.concurrency.timeouts import call_with_timeout
from postrender.core import limits
from postrender.core.errors import DownloadError, PostrenderError
from postrender.oci import docker_credentials
from postrender.oci.challenges import parse_challenges
from postrender.oci.docker_credentials import Credentials
from postrender.oci.transport import (
    MAX_BODY_BYTES,
    ConnectionDroppedError,
    Response,
    ServerError,
    ServerUnavailableError,
    Transport,
    UntrustedCertificateError,
    get_host,
    is_safe_redirect,
)
from postrender.tools.connections import MAX_REDIRECTS, format_basic_authorization
from postrender.tools.proxies import get_url_origin, is_loopback


def get_https_url(host: str) -> str:
    return f"https://{'registry-1.docker.io' if host == 'docker.io' else host}/v2/"


class RegistryClient:
    """A thread-safe client. Credentials are read and sent only after an authentication challenge."""

    def __init__(
        self,
        host: str,
        insecure: bool = False,
        get_credentials: Callable[[str], Credentials | None] = docker_credentials.get_registry_credentials,
    ) -> None:
        """Create a client for `host`. `insecure` allows plain HTTP if the registry does not support TLS."""
        self._host = host
        self._insecure = insecure
        self._transport = Transport()
        self._get_credentials = get_credentials
        self._single_flight = SingleFlight()
        self._basic_authorization = ""
        self._bearer_authorizations: dict[str, str] = {}
        self._server_error: ServerError | None = None
        self._credentials_error: PostrenderError | None = None
        self._cancellation: Future[Response] = Future()

    def close(self) -> None:
        """Close the connections, and raise an error in each thread that is waiting for a response."""
        with suppress(InvalidStateError):
            self._cancellation.set_exception(DownloadError("the download was stopped"))
        self._transport.close()

    @property
    def _base_url(self) -> str:
        return self._single_flight.get_or_compute("url", self._detect_base_url)

    @property
    def _credentials(self) -> Credentials | None:
        try:
            return self._single_flight.get_or_compute("credentials", lambda: self._get_credentials(self._host))
        except PostrenderError as error:
            # A public repository needs no credentials, so the error is raised only if access is denied.
            self._credentials_error = error
            return None

    def request(
        self,
        method: str,
        repository: str,
        path: str,
        accept: str,
        limit: int = MAX_BODY_BYTES,
        elapsed_seconds: float = 0,
    ) -> Response:
        """Request `path` in `repository`. Raise for status 401 or 403, and return the response for other statuses.

        The timeout includes authentication, redirects, retries and the `elapsed_seconds` of the same download.
        """
        if self._server_error:
            raise copy(self._server_error)
        try:
            return call_with_timeout(
                lambda: self._send_authenticated(method, repository, path, accept, limit),
                limits.DOWNLOAD_TIMEOUT_SECONDS - elapsed_seconds,
                self._cancellation,
            )
        except TimeoutError:
            self._server_error = ServerUnavailableError(
                f"{self._host} did not complete its response within the limit of "
                f"{limits.DOWNLOAD_TIMEOUT_SECONDS:g} s; check your network, and try again"
            )
        except ServerError as error:
            self._server_error = error
        except LocationValueError, ValueError:
            raise DownloadError(f"{self._host} is, or leads to, an invalid address; check the name") from None
        raise copy(self._server_error)

    def _send_authenticated(self, method: str, repository: str, path: str, accept: str, limit: int) -> Response:
        def send_request(target_url: str, authorization: str) -> Response:
            headers = {"Accept": accept} | ({"Authorization": authorization} if authorization else {})
            return self._transport.send(method, target_url, headers, limit=limit)

        url = f"{self._base_url}{repository}/{path}"
        cached_authorization = self._bearer_authorizations.get(repository, self._basic_authorization)
        response = send_request(url, cached_authorization)
        if response.status == 401 and get_url_origin(response.url) == get_url_origin(url):
            authorization = self._resolve_challenge(response, repository)
            if authorization != cached_authorization:
                response = send_request(url, authorization)
        if get_url_origin(response.url) != get_url_origin(url):
            return self._resolve_redirect_challenges(response, send_request)
        if response.status in (401, 403):
            raise self._create_access_error()
        return response

    def _resolve_redirect_challenges(
        self, response: Response, send_request: Callable[[str, str], Response]
    ) -> Response:
        """Return the final response of a redirect's target. Its tokens are anonymous, and are used for one request."""
        challenged_origins: set[object] = set()
        while response.status == 401 and len(challenged_origins) < MAX_REDIRECTS:
            origin = get_url_origin(response.url)
            challenge = parse_challenges(response.headers.get("WWW-Authenticate", "")).get("bearer")
            if not challenge or origin in challenged_origins:
                break
            challenged_origins.add(origin)
            if not (token := self._fetch_token(response.url, challenge, "", None)):
                break
            response = send_request(response.url, f"Bearer {token}")
        if response.status in (401, 403):
            raise DownloadError(
                f"not allowed by {get_host(response.url)}, to which {self._host} redirects; check the name. "
                "The target of a redirect receives no credentials"
            )
        return response

    def _detect_base_url(self) -> str:
        https_url, http_url = get_https_url(self._host), f"http://{self._host}/v2/"
        if not is_loopback(https_url):
            return http_url if self._insecure and not self._supports_tls(https_url) else https_url
        # Plain HTTP is tried first, as it needs no certificates. A TLS server responds with 400 or disconnects.
        with suppress(ConnectionDroppedError):
            response = self._transport.send("GET", http_url, {})
            if response.status != 400 and get_url_origin(response.url) != get_url_origin(https_url):
                return http_url
        return https_url

    def _supports_tls(self, url: str) -> bool:
        try:
            self._transport.send("GET", url, {})
        except ServerError as error:
            return isinstance(error, UntrustedCertificateError)
        return True

    def _resolve_challenge(self, response: Response, repository: str) -> str:
        """Return and cache the Authorization header for the challenge in `response`."""
        credentials = self._credentials
        challenges = parse_challenges(response.headers.get("WWW-Authenticate", ""))
        token = credentials.registry_token if credentials else ""
        if not token and "bearer" in challenges:
            token = self._fetch_token(response.url, challenges["bearer"], f"repository:{repository}:pull", credentials)
        elif not token and credentials and "basic" in challenges:
            self._basic_authorization = _format_authorization(credentials)
            return self._basic_authorization
        if not token:
            raise self._create_access_error()
        authorization = self._bearer_authorizations[repository] = f"Bearer {token}"
        return authorization

    def _fetch_token(self, url: str, challenge: dict[str, str], scope: str, credentials: Credentials | None) -> str:
        """Return a token for `scope` and for the Bearer `challenge` of `url`, or "" if the token service refuses."""
        realm, host = challenge.get("realm", ""), get_host(url)
        if not is_safe_redirect(url, realm):
            raise ServerError(f"{host} names a token service that does not use HTTPS; tell its administrator")
        # Some token services read only the first scope, so the challenge's scope is first.
        scopes = list(dict.fromkeys(filter(None, (challenge.get("scope"), scope))))
        response = self._send_token_request(realm, challenge.get("service", ""), scopes, credentials)
        if 400 <= response.status < 500:
            return ""
        with suppress(ValueError, AttributeError, RecursionError):
            body = json.loads(response.body)
            token = body.get("access_token") or body.get("token")
            if response.status == 200 and isinstance(token, str) and re.fullmatch(r"[!-~]+", token):
                return token
        raise DownloadError(f"the token service of {host} returned no token (HTTP {response.status}); try later")

    def _send_token_request(
        self, realm: str, service: str, scopes: list[str], credentials: Credentials | None
    ) -> Response:
        query = {"service": service} if service else {}
        if credentials and credentials.identity_token:
            form = query | {
                "scope": " ".join(scopes),
                "grant_type": "refresh_token",
                "refresh_token": credentials.identity_token,
                "client_id": "postrender",
            }
            headers = {"Content-Type": "application/x-www-form-urlencoded"}
            response = self._transport.send("POST", realm, headers, urlencode(form))
            # A token service need not implement OAuth 2. The identity token is never sent in a URL.
            if response.status not in (404, 405):
                return response
        headers = {}
        if credentials and (credentials.user or credentials.password):
            headers["Authorization"] = _format_authorization(credentials)
        query_string = urlencode({"scope": scopes, **query}, doseq=True)
        return self._transport.send("GET", realm + ("&" if "?" in realm else "?") + query_string, headers)

    def _create_access_error(self) -> PostrenderError:
        # Many registries also deny access to a repository that does not exist.
        credential_state = "with the stored credentials" if self._credentials else "without credentials"
        if error := self._credentials_error:
            return error.with_message(f"not allowed {credential_state}: {error}")
        return DownloadError(f"not allowed {credential_state}; check the name, or run `docker login {self._host}`")


def _format_authorization(credentials: Credentials) -> str:
    return format_basic_authorization(f"{credentials.user}:{credentials.password}")
