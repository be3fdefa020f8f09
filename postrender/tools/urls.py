"""Redaction of the credentials in URLs."""

import re


def redact_url(text: str) -> str:
    """Replace the user information and the credential query parameters of each URL in `text` with `***`."""
    text = re.sub(r"://(?!git@)[^/\s]*@", "://***@", text)
    text = re.sub(r"://[^/\s:@]*:(?!\d+/)[^\s@]*@", "://***@", text)
    # A password with a space makes the URL invalid, and the error then quotes the URL.
    text = re.sub(r"://[^/\s:@\[]*:(?!\d+\b|\s)[^\n/@]*@", "://***@", text)
    return re.sub(r"(?i)([?&][\w-]*(?:token|key|sig|secret|password|credential)[\w-]*=)[^&\s]+", r"\1***", text)
