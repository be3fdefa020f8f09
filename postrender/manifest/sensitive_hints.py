"""Tests of unparsed text, by which the scan for sensitive values skips what has nothing to find."""

import re

from postrender.manifest import credentials
from postrender.yamltree import tree

_SENSITIVE_KIND = re.compile(r"kind\W{1,20}(?:secret(?:list)?|helmrelease)\b")
_OPERATION_KEY = re.compile(r"op\b(?<![a-zA-Z]op)")
_OPTION = re.compile(r"-(?<![\w.-]-)[\w.-]++(?!=)")


def may_contain_secret(yaml_text: str) -> bool:
    """Return False only if the unparsed `yaml_text` has no Secret, HelmRelease, patch or patch operation."""
    lowercase = yaml_text.lower()
    return (
        tree.may_contain(lowercase, "stringdata")
        or any(word in lowercase for word in ("helmrelease", "patch", "/spec/values"))
        or ("kind" in lowercase and "secret" in lowercase)
        or _OPERATION_KEY.search(yaml_text) is not None
    )


def has_sensitive_hint(text: str) -> bool:
    lowercase = text.lower()
    return "stringdata" in lowercase or "/spec/values" in lowercase or _SENSITIVE_KIND.search(lowercase) is not None


def may_contain_option_or_secret(yaml_text: str) -> bool:
    """Return False only if `yaml_text` has no Secret, and no option that takes a credential as the next argument."""
    return may_contain_secret(yaml_text) or any(
        credentials.is_credential_name(option, True) for option in _OPTION.findall(yaml_text)
    )


def may_contain_credential_or_secret(yaml_text: str) -> bool:
    return credentials.may_contain_credential(yaml_text) or may_contain_secret(yaml_text)
