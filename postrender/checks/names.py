"""The syntax of names and labels, as in k8s.io/apimachinery's pkg/util/validation."""

from functools import lru_cache

ALPHANUMERIC = "abcdefghijklmnopqrstuvwxyz0123456789"
DNS_LABEL_RULE = "at most 63 lower-case letters, digits and '-', with a letter or a digit at each end"
SUBDOMAIN_RULE = "at most 253 lower-case letters, digits, '-' and '.', with a letter or a digit at each end"
PORT_NAME_RULE = "at most 15 lower-case letters, digits and single '-', with at least one letter"
_LABEL_VALUE_RULE = "at most 63 letters, digits, '-', '_' and '.', with a letter or a digit at each end"
INVALID_LABEL_KEY = f"is not a valid key; use {_LABEL_VALUE_RULE}, perhaps after a domain and a '/'"
INVALID_LABEL_VALUE = f"is not a valid label value; use {_LABEL_VALUE_RULE}"


def _is_token(text: str, separators: str, max_length: int) -> bool:
    """Return True if `text` is lower-case alphanumeric, with `separators` allowed except at the ends."""
    return 0 < len(text) <= max_length and not text.strip(ALPHANUMERIC + separators) and text == text.strip(separators)


def is_dns_label(text: str) -> bool:
    return _is_token(text, "-", 63)


def is_port_name(text: str) -> bool:
    return _is_token(text, "-", 15) and "--" not in text and any(map(str.isalpha, text))


@lru_cache(maxsize=4096)
def is_label_value(text: str) -> bool:
    return _is_token(text.lower(), "-_.", 63)


def is_subdomain(text: str) -> bool:
    return len(text) <= 253 and all(_is_token(part, "-", 253) for part in text.split("."))


@lru_cache(maxsize=4096)
def is_qualified_name(key: str) -> bool:
    domain, slash, name = key.rpartition("/")
    return is_label_value(name) and (not slash or is_subdomain(domain))
