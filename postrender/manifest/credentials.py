"""Detection of credentials by the name of their key, variable or option."""

import re
from collections.abc import Iterator
from functools import lru_cache

_MAX_VALUE_LENGTH = 4096
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD = re.compile(r".*(?:password|passwd|passphrase)s?")
_CREDENTIAL = re.compile(
    r"pass|pw|pwd|pin|dsn|psk|salt|creds|credentials?|authorization|dockerconfigjson|.*token"
    r"|(?:api|access|secret|private|auth|license)keys?"
)
# Each name that `is_credential_name` accepts contains one of these, and so does a URL's user information or a PEM key.
_CREDENTIAL_HINTS = tuple("key secret token pass auth cred pw pin dsn psk salt dockerconfigjson @".split())
_ENCODINGS = frozenset("b base content contents data encoded hash hex json pem plain raw string text value".split())
_KEY_QUALIFIERS = frozenset(
    """access account admin api app application auth client crypto encrypt encryption fernet hmac integration licence
    license master private routing secret service session shared sign signing ssh tls""".split()
)
# `userKey` and `tokenSecretKey` name a key in a Secret.
_KEY_NAME_QUALIFIERS = frozenset("id label token topology user username values".split())
# `tlsSecret` and `passwordSecret` name a Secret, whereas `clientSecret` is a credential.
_SECRET_NAME_QUALIFIERS = frozenset(
    "ca cert certificate certs config credential credentials env external from password pull ssl tls".split()
)
# The last word of a name whose value refers to a credential or configures it.
_METADATA_WORDS = frozenset(
    """algorithm annotations as audience class command create dir directory driver enable enabled encoder encoding
    encryption endpoint env expiration expiry field file format group header host id identifier interval items key keys
    kind labels length method mode mount mounts name names namespace optional path policy port prefix property provider
    ref reference refs region required reset scheme secret secrets selector size source store strategy suffix timeout
    ttl type uri url user username var version""".split()
)
_ASSIGNMENT = re.compile(
    r"""(?m)(?P<indent>^[ \t]*+)?(?<![\w.-])(?P<name>[\w.-]{2,80}+)"""
    r"""(?P<separator>["']?[ \t]*+(?:=>?|:(?!//))[ \t]*+| )(?:(?:Bearer|Basic) )?"""
)
_VALUE = re.compile(r""""(?P<double>(?:\\.|[^"\\\n])*+)"?|'(?P<single>[^'\n]*+)'?|(?P<plain>[^\s"']*+)""")
_REST_OF_LINE = re.compile(r"[^\r\n]*[^\s]|")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----\s*+((?:[^-]|-(?!----))*[^\s-])")
_URL_USER = re.compile(r"://([^\s/:@]++)@")
_URL_PASSWORD = re.compile(r"://[^\s/:@]*+:([^\s/]+)@")
_PLACEHOLDER = re.compile(
    r"\$\{[\w.:]+\}|\$\(\w+\)|\$[A-Z]+_[A-Z_]+|\$__\w+\{[^}]*\}|\{\{[^\"']*\}\}|\{\{|stand-in-[\w.-]*|ENC\[AES256_GCM,.*"
    r"|true|false|null|[|>][-+]?|[{\[][]}]?|(?:/[\w-]+){2,}\.[a-z]{2,5}"
)
# A boolean, a file's path, or a shell's variable or command substitution.
_NON_LITERAL = re.compile(
    r"(?i:true|false|yes|no|on|off|none|[01-])|\.{0,2}(?:/[a-z0-9_.-]+)+/?|\$[A-Z_]+[0-9]?|(?:\$\$?[({]|`).*"
)
# `NAME` or `NAMESPACE/NAME` of an object, made of words. A generated value mixes letters and digits more.
_OBJECT_NAME = re.compile(r"(?:(?:[a-z]+|k8s|s3|oauth2|v[0-9])(?:[-./](?!\Z)|\Z))+")
_AMBIGUOUS_WORDS = ("secret", "secrets", "creds", "credential", "credentials")


def split_words(name: str) -> list[str]:
    """Return the lowercase words of `name`, without trailing words for an encoding, as in `tokenBase64`."""
    words = [word.lower() for word in _WORD.findall(name)]
    while len(words) > 1 and words[-1] in _ENCODINGS:
        words.pop()
    return words


@lru_cache(maxsize=4096)
def is_credential_name(name: str, is_in_secret: bool = False) -> bool:
    """Return True if `name` is for a credential, and not for a reference to one.

    `is_in_secret` says that a Secret has the same value, so that ambiguous names count too.
    """
    words = split_words(name)
    if not words or "existing" in words:
        return False
    *qualifiers, last = words
    if _PASSWORD.fullmatch(last) or _CREDENTIAL.fullmatch(last):
        return True
    if last.endswith(("secret", "secrets")):
        qualifier = last.rpartition("secret")[0] or "".join(qualifiers[-1:])
        return qualifier not in _SECRET_NAME_QUALIFIERS
    if any(map(_PASSWORD.fullmatch, qualifiers)):
        return last not in _METADATA_WORDS
    if last in ("key", "keys") and qualifiers:
        if qualifiers[-1] in _KEY_NAME_QUALIFIERS or (
            qualifiers[-1] == "secret" and _KEY_NAME_QUALIFIERS & {*qualifiers}
        ):
            return False
        return is_in_secret or qualifiers[-1] in _KEY_QUALIFIERS
    if words[-3:] == ["secret", "key", "base"] or (qualifiers[-1:] == ["secret"] and last in ("env", "vars")):
        return True
    is_ambiguous = last in ("auth", "tokens") or any(_CREDENTIAL.fullmatch(word) or word == "secret" for word in words)
    return is_in_secret and is_ambiguous and last not in _METADATA_WORDS


def is_literal_credential(name: str, value: str) -> bool:
    """Return True if `value`, of the variable or option `name`, is a credential and not a reference or a setting."""
    if not is_credential_name(name) or _NON_LITERAL.fullmatch(value.strip()):
        return False
    *qualifiers, last = split_words(name)
    # `--webhook-secret` may name a Secret, whereas `--client-secret` does not.
    may_name_secret = last in _AMBIGUOUS_WORDS and {*_KEY_QUALIFIERS, "cookie", "jwt"}.isdisjoint(qualifiers[-1:])
    return not (may_name_secret and _OBJECT_NAME.fullmatch(value))


def may_contain_credential(text: str) -> bool:
    """Return False only if `text` has no credential's name, and nothing that `find_assignments` yields."""
    return any(map(text.lower().__contains__, _CREDENTIAL_HINTS))


def is_metadata_name(name: str) -> bool:
    """Return True if a field `name` below a key such as `credentials` is a reference or a setting."""
    words = split_words(name)
    return bool(words) and (words[-1] in _METADATA_WORDS or words[-1] == "from" or "existing" in words)


def is_placeholder(text: str) -> bool:
    """Return True if `text` is empty, a boolean, ciphertext, a file's path or a reference to a variable."""
    return not text.strip() or _PLACEHOLDER.fullmatch(text.strip()) is not None


def is_distinctive(text: str) -> bool:
    """Return True if `text` is unlikely to be an ordinary word, a name or a number elsewhere in a manifest."""
    return len(text) >= 4 and re.fullmatch(r"[A-Z]?[a-z._-]+|\d{1,5}", text) is None


def find_assignments(text: str) -> Iterator[tuple[str, int, int]]:
    """Yield the name, start and end of each value in `text` that may be a credential.

    The forms are `name=value`, `name: value`, `--name value`, a URL's user information and a private key in PEM.
    A value without quotes is yielded once for each offset at which it may end.
    """
    for name, pattern in (("password", _URL_PASSWORD), ("auth", _URL_USER), ("privateKey", _PRIVATE_KEY)):
        yield from ((name, *match.span(1)) for match in pattern.finditer(text))
    offset = 0
    while assignment := _ASSIGNMENT.search(text, offset):
        name, offset = assignment["name"], assignment.end()
        is_option_or_directive = name.startswith("--") or name in ("requirepass", "masterauth")
        if (is_option_or_directive or assignment["separator"] != " ") and is_credential_name(name, is_in_secret=True):
            spans = _find_value_spans(text, assignment)
            yield from ((name, *span) for span in spans)
            # An ambiguous name's value may contain another assignment.
            offset = max((end for _, end in spans), default=offset) if is_credential_name(name) else offset


def _find_value_spans(text: str, assignment: re.Match[str]) -> list[tuple[int, int]]:
    value = _VALUE.match(text, assignment.end(), assignment.end() + _MAX_VALUE_LENGTH)
    assert value is not None
    start, end = value.span(value.lastgroup or 0)
    plain, indent = value["plain"], assignment["indent"]
    if plain is None:
        return [(start, end)]
    if indent is not None and re.fullmatch(r"[|>][-+]?", plain):
        block = re.compile(rf"(?:\r?\n(?:{indent}[ \t][^\r\n]*)?)*").match(text, end)
        assert block is not None
        return [(block.end() - len(block[0].lstrip()), end + len(block[0].rstrip()))] if block[0].strip() else []
    if plain.startswith("--") or is_placeholder(plain.rstrip(",;")):
        return []
    ends = [end]
    if delimiter := re.search(r"[&;,}]", plain):
        ends.append(start + delimiter.start())
    if indent is not None and assignment["separator"][1:].endswith(" ") and (line := _REST_OF_LINE.match(text, start)):
        ends.append(line.end())
    return [(start, offset) for offset in ends]
