"""HTTP connections with the TLS and proxy settings of the environment, and downloads of plain URLs."""

import ssl
import time
from base64 import b64encode
from urllib.parse import unquote, urljoin

import urllib3
from urllib3.exceptions import HTTPError
from urllib3.util import parse_url

from postrender.concurrency.timeouts import call_with_timeout
from postrender.core import limits
from postrender.core.errors import DownloadError
from postrender.core.file_io import validate_size
from postrender.tools.proxies import find_proxy
from postrender.tools.urls import redact_url

# The limit of Go's net/http.
MAX_REDIRECTS = 10


def format_basic_authorization(user_and_password: str) -> str:
    return f"Basic {b64encode(user_and_password.encode()).decode()}"


def create_pool(url: str, max_connections: int = 1) -> urllib3.PoolManager:
    """Create a connection pool for the origin of `url`."""
    proxy = find_proxy(url)
    # Reading the system's certificates is slow, so all connections share them.
    context = _create_tls_context() if parse_url(url).scheme == "https" else None
    if not proxy:
        return urllib3.PoolManager(maxsize=max_connections, ssl_context=context)
    proxy_context = _create_tls_context() if proxy.scheme == "https" else None
    return urllib3.ProxyManager(
        f"{proxy.scheme}://{proxy.netloc}",
        proxy_headers={"Proxy-Authorization": format_basic_authorization(unquote(proxy.auth))} if proxy.auth else None,
        proxy_ssl_context=proxy_context,
        maxsize=max_connections,
        ssl_context=context,
    )


def _create_tls_context() -> ssl.SSLContext:
    context = ssl.create_default_context()
    # The strict flag requires extensions that `openssl req -x509` omits, and that Go's crypto/x509 does not require.
    # The chain, the CA constraints, the validity period and the host name are verified without it.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def download_url(url: str) -> bytes:
    """Return the response body for `url`. The timeout covers the whole download, with redirects and headers."""
    timeout = limits.DOWNLOAD_TIMEOUT_SECONDS
    try:
        return call_with_timeout(lambda: _follow_redirects(url, time.monotonic() + timeout), timeout)
    except (OSError, ValueError, HTTPError, DownloadError) as error:
        raise DownloadError(redact_url(f"cannot download {url}: {_describe_error(error)}")) from None


def _follow_redirects(url: str, deadline: float) -> bytes:
    for _ in range(MAX_REDIRECTS + 1):
        parts = parse_url(url)
        if parts.scheme not in ("http", "https"):
            raise DownloadError("it redirects to a URL that is neither HTTP nor HTTPS")
        headers = {"User-Agent": "postrender"}
        if parts.auth:
            headers["Authorization"] = format_basic_authorization(unquote(parts.auth))
        with (
            create_pool(url) as pool,
            pool.urlopen(
                "GET",
                parts._replace(auth=None, fragment=None).url,
                headers=headers,
                timeout=limits.DOWNLOAD_TIMEOUT_SECONDS,
                retries=False,
                redirect=False,
                preload_content=False,
            ) as response,
        ):
            if not (location := response.get_redirect_location()):
                return _read_body(response, redact_url(url), deadline)
        # Only a relative `location` inherits the credentials in `url`.
        url = urljoin(url, location)
    raise DownloadError("it redirects too many times")


def _read_body(response: urllib3.BaseHTTPResponse, display_url: str, deadline: float) -> bytes:
    if not 200 <= response.status < 300:
        raise DownloadError(f"the server returned HTTP {response.status}")
    data = bytearray()
    while chunk := response.read1(limits.MIB):
        data += chunk
        validate_size(data, display_url)
        if time.monotonic() > deadline:
            raise TimeoutError(f"timed out after {limits.DOWNLOAD_TIMEOUT_SECONDS:g} s")
    return bytes(data)


def _describe_error(error: Exception) -> str:
    """Return the reason for `error`, without the representations of objects that urllib3's messages contain."""
    match error:
        case urllib3.exceptions.ProxyError():
            return f"the proxy failed: {_describe_error(error.original_error)}"
        case urllib3.exceptions.ProtocolError():
            return "the connection closed early"
        case urllib3.exceptions.LocationValueError():
            return "the URL is invalid"
    return str(error.__cause__ or error)
