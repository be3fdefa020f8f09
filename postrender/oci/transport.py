"""HTTP for one registry: timeouts, retries, redirects and proxies."""

import socket
import ssl
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urljoin

import urllib3
from urllib3.exceptions import HTTPError, InvalidHeader, NewConnectionError, ProtocolError, ProxyError, SSLError
from urllib3.util import parse_url

from postrender import __version__
from postrender.core import limits
from postrender.core.errors import DownloadError
from postrender.tools.connections import MAX_REDIRECTS, create_pool
from postrender.tools.proxies import get_url_origin, is_loopback

MAX_CONNECTIONS = 8
CONNECT_TIMEOUT_SECONDS = 10.0
READ_TIMEOUT_SECONDS = 20.0
RETRY_DELAYS = (0.5, 1.0, 2.0)
# All retries of a request fit into `limits.DOWNLOAD_TIMEOUT_SECONDS`.
_MAX_RETRY_DELAY = 15.0
# The manifest size that the OCI distribution spec requires every client to accept.
MAX_BODY_BYTES = 4 * limits.MIB
_OVERLOAD_STATUSES = (429, 502, 503, 504)


class ServerError(DownloadError):
    """A failure that other requests to the server would have too."""


class ServerUnavailableError(ServerError):
    """The server is unreachable or overloaded."""


class ConnectionDroppedError(ServerUnavailableError):
    """The server closed the connection, or its response was not HTTP."""


class UntrustedCertificateError(ServerError):
    """The server's TLS certificate cannot be verified."""


@dataclass(frozen=True, repr=False)
class Response:
    url: str
    status: int
    headers: Mapping[str, str]
    body: bytes


def is_safe_redirect(source: str, target: str) -> bool:
    """Return True if the URL `source` may redirect to `target`.

    Plain HTTP is allowed only from plain HTTP on the same host, or between loopback addresses.
    """
    scheme, host, _ = get_url_origin(target)
    is_same_machine = get_url_origin(source)[:2] == (scheme, host) or (is_loopback(source) and is_loopback(target))
    return scheme == "https" or (scheme == "http" and is_same_machine)


class Transport:
    """A thread-safe HTTP client. Errors never quote a response, which could echo a credential."""

    def __init__(self) -> None:
        self._closed = threading.Event()
        self._lock = threading.Lock()
        self._pools: dict[tuple[str | None, str | None, int], urllib3.PoolManager] = {}

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            for pool in self._pools.values():
                pool.clear()

    def send(
        self, method: str, url: str, headers: Mapping[str, str], body: str | None = None, limit: int = MAX_BODY_BYTES
    ) -> Response:
        """Send a request, following safe redirects. `limit` is the maximum size of the response body in bytes."""
        for _ in range(MAX_REDIRECTS + 1):
            response = self._send_with_retries(method, url, headers, body, limit)
            if response.status not in (301, 302, 303, 307, 308) or "Location" not in response.headers:
                return response
            target = urljoin(url, response.headers["Location"])
            is_cross_origin = get_url_origin(target) != get_url_origin(url)
            if not is_safe_redirect(url, target) or (is_cross_origin and body):
                raise DownloadError(f"{get_host(url)} redirects to an address that is not safe; tell its administrator")
            if is_cross_origin:
                headers = {name: value for name, value in headers.items() if name != "Authorization"}
            url = target
        raise DownloadError(f"{get_host(url)} redirects too many times; tell its administrator")

    def _send_with_retries(
        self, method: str, url: str, headers: Mapping[str, str], body: str | None, limit: int
    ) -> Response:
        # urllib3 has retries, but `close` could not interrupt its backoff.
        for attempt, delay in enumerate(RETRY_DELAYS):
            try:
                response = self._send_once(method, url, headers, body, limit)
            except ConnectionDroppedError:
                # A server may close a keep-alive connection just as it is reused.
                if attempt:
                    raise
                continue
            if response.status not in (500, *_OVERLOAD_STATUSES):
                return response
            self._closed.wait(get_retry_delay(response.headers.get("Retry-After", ""), delay))
        response = self._send_once(method, url, headers, body, limit)
        if response.status == 429:
            raise ServerUnavailableError(
                f"{get_host(url)} limits the rate of requests (HTTP 429); try later, or use `docker login`"
            )
        if response.status in _OVERLOAD_STATUSES:
            raise ServerUnavailableError(f"{get_host(url)} is unavailable (HTTP {response.status}); try later")
        return response

    def _send_once(self, method: str, url: str, headers: Mapping[str, str], body: str | None, limit: int) -> Response:
        self._raise_if_closed()
        try:
            response = self._get_pool(url).urlopen(
                method,
                url,
                body=body,
                headers={"User-Agent": f"postrender/{__version__}", **headers},
                timeout=urllib3.Timeout(connect=CONNECT_TIMEOUT_SECONDS, read=READ_TIMEOUT_SECONDS),
                retries=False,
                redirect=False,
                preload_content=False,
            )
            data = bytearray()
            with response:
                while chunk := response.read1(limits.MIB):
                    self._raise_if_closed()
                    data += chunk
                    if len(data) > limit:
                        raise DownloadError(
                            f"{get_host(url)} sent a response that is too large (over {limit} bytes); "
                            "check that it is a registry"
                        )
                response.release_conn()
        except (HTTPError, OSError) as error:
            raise _convert_connection_error(error, get_host(url)) from None
        return Response(url, response.status, response.headers, bytes(data))

    def _raise_if_closed(self) -> None:
        if self._closed.is_set():
            raise ServerError("the request was cancelled")

    def _get_pool(self, url: str) -> urllib3.PoolManager:
        with self._lock:
            if get_url_origin(url) not in self._pools:
                self._pools[get_url_origin(url)] = create_pool(url, MAX_CONNECTIONS)
            return self._pools[get_url_origin(url)]


def get_retry_delay(retry_after: str, default: float) -> float:
    """Return the seconds in the header `retry_after`, clamped between `default` and `_MAX_RETRY_DELAY`."""
    try:
        return min(max(urllib3.Retry().parse_retry_after(retry_after), default), _MAX_RETRY_DELAY)
    except InvalidHeader, ValueError, OverflowError:
        return default


def get_host(url: str) -> str:
    return parse_url(url).netloc or ""


def _convert_connection_error(error: Exception, host: str) -> ServerError:
    """Convert `error`, from a connection to `host`, to an error with the cause and the remedy."""
    if isinstance(error, ProxyError):
        if isinstance(error.original_error, SSLError):
            return _convert_connection_error(error.original_error, f"the proxy for {host}")
        return ServerUnavailableError(f"cannot reach {host} through the proxy; check HTTPS_PROXY and NO_PROXY")
    if isinstance(error, SSLError):
        if error.args and isinstance(error.args[0], ssl.SSLCertVerificationError):
            reason = error.args[0].verify_message
            return UntrustedCertificateError(
                f"the certificate of {host} is not trusted ({reason}); name its CA in SSL_CERT_FILE"
            )
        if not (error.args and isinstance(error.args[0], ssl.SSLEOFError | ssl.SSLZeroReturnError)):
            return ServerError(f"cannot speak TLS with {host}; only a registry on loopback may use plain HTTP")
    if isinstance(error, ProtocolError | SSLError):
        return ConnectionDroppedError(f"{host} closed the connection; check that it is a registry, and try again")
    if isinstance(error.__cause__, socket.gaierror):
        reason = "no such host"
    elif isinstance(error, NewConnectionError):
        reason = getattr(error.__cause__, "strerror", None) or "no connection"
    else:
        reason = (
            "no response before the timeout" if isinstance(error, urllib3.exceptions.TimeoutError) else "no connection"
        )
    return ServerUnavailableError(f"cannot reach {host} ({reason.lower()}); check the name and your network")
