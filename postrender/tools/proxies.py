"""Selecting the proxy for a URL, by the rules of Go's clients: golang.org/x/net's http/httpproxy/proxy.go."""

import ipaddress
import os
import re
from contextlib import suppress

from urllib3.exceptions import LocationValueError
from urllib3.util import Url, parse_url

from postrender.core.errors import DownloadError

type _Address = ipaddress.IPv4Address | ipaddress.IPv6Address


def get_url_origin(url: str) -> tuple[str | None, str | None, int]:
    parts = parse_url(url)
    return parts.scheme, parts.host, parts.port or (443 if parts.scheme == "https" else 80)


def is_loopback(url: str) -> bool:
    host = parse_url(url).host or ""
    return address.is_loopback if (address := _parse_address(host)) else host == "localhost"


def find_proxy(url: str) -> Url | None:
    """Return the proxy that the environment gives for `url`, or None for a direct connection."""
    scheme, host, port = get_url_origin(url)
    variable_name, value = _read_variable(f"{scheme}_proxy")
    exclusions = _read_variable("no_proxy")[1].lower().split(",")
    if not value or is_loopback(url) or any(_matches_exclusion(item.strip(), host or "", port) for item in exclusions):
        return None
    # The messages omit `value`, which may contain a password.
    remedy = f"set it to an http:// or https:// URL, or add {host} to NO_PROXY"
    with suppress(LocationValueError):
        proxy = parse_url(value if "://" in value else f"http://{value}")
        if proxy.scheme and proxy.scheme not in ("http", "https"):
            raise DownloadError(f"{variable_name} names an unsupported proxy of type {proxy.scheme}; {remedy}")
        if proxy.scheme and proxy.host:
            return proxy
    raise DownloadError(f"{variable_name} is not a valid proxy URL; {remedy}")


def _read_variable(lowercase_name: str) -> tuple[str, str]:
    """Return the name and the value of the variable, in lowercase if that is not empty, or else in uppercase."""
    name = lowercase_name if os.environ.get(lowercase_name) else lowercase_name.upper()
    return name, os.environ.get(name, "").strip()


def _parse_address(host: str) -> _Address | None:
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _matches_exclusion(exclusion: str, host: str, port: int) -> bool:
    """Return True if `exclusion`, one item of NO_PROXY, covers `host` and `port`. No name is resolved."""
    if exclusion == "*":
        return True
    address = _parse_address(host)
    if "/" in exclusion:
        try:
            return address is not None and address in ipaddress.ip_network(exclusion, strict=False)
        except ValueError:
            return False
    if match := re.fullmatch(r"(\[.*\]|[^:]*):(\d+)", exclusion):
        if match[2] != str(port):
            return False
        exclusion = match[1]
    if address:
        return address == _parse_address(exclusion)
    if exclusion.startswith((".", "*.")):
        return host.endswith(exclusion.removeprefix("*"))
    return bool(exclusion) and f".{host}".endswith(f".{exclusion}")
