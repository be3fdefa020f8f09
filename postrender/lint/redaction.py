"""Redaction of the names and keys in a diagnostic that may come from a Secret."""

import re

from postrender.checks.builtin_schemas import is_field_name
from postrender.core.diagnostics import Diagnostic, ObjectIdentity
from postrender.manifest.secrets import REDACTED, SecretValues

_WORD = re.compile(r"\w+")
_FRAGMENT_LENGTH = 5


class DiagnosticRedactor:
    def __init__(self, secrets: SecretValues, is_from_chart: bool = False) -> None:
        """`is_from_chart` also redacts each word that has a part of a value, as a chart may transform the value."""
        self._secrets = secrets
        self._values = secrets.get_values()
        self._fragments = {part for value in self._values if is_from_chart for part in _list_fragments(value)}

    def redact_diagnostic(self, diagnostic: Diagnostic, public_text: str = "") -> Diagnostic:
        """Return a redacted copy of `diagnostic`. The words of `public_text` and of the origin are not secret."""
        public_words = set(_WORD.findall(f"{public_text} {diagnostic.origin}"))

        def redact_word(match: re.Match[str]) -> str:
            has_fragment = match[0] not in public_words and not self._fragments.isdisjoint(_list_fragments(match[0]))
            return REDACTED if has_fragment and not is_field_name(match[0]) else match[0]

        def redact_name(name: str) -> str:
            is_secret = name in self._values or name in self._secrets.keys
            if is_secret and name not in public_words and not is_field_name(name):
                return REDACTED
            return _WORD.sub(redact_word, self._secrets.redact_text(name))

        path = re.sub(
            r'(?<=\[").*?(?="\])|(?<=\[name=)[^]]*|(?<!\[)\b[\w-]+', lambda m: redact_name(m[0]), diagnostic.path
        )
        message = re.sub(r"(?<=\W')[^']*(?=')", lambda match: redact_name(match[0]), diagnostic.message)
        if identity := diagnostic.identity:
            namespace, name = redact_name(identity.namespace), redact_name(identity.name)
            if (namespace, name) != (identity.namespace, identity.name):
                display_name = f"{identity.kind} {namespace}/{name}" if namespace else f"{identity.kind} {name}"
                identity = ObjectIdentity(identity.api_version, identity.kind, namespace, name, display_name)
        message, path = self._secrets.redact_text(message), self._secrets.redact_text(path)
        return Diagnostic(diagnostic.level, diagnostic.code, message, diagnostic.origin, identity, path)


def _list_fragments(text: str) -> list[str]:
    text = text.lower()
    return [text[offset : offset + _FRAGMENT_LENGTH] for offset in range(len(text) - _FRAGMENT_LENGTH + 1)]
