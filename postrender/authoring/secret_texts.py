"""The values of a render's Secrets, which a captured or guarded config must not contain."""

from postrender.manifest.credentials import find_assignments, is_credential_name
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import MIN_REDACTED_LENGTH, SecretValues, decode_secret_value
from postrender.manifest.sensitive import SensitiveValues
from postrender.patch.secret_files import find_file_credentials
from postrender.yamltree import tree

# A shorter value that is not named for a credential, such as the user name `admin`, occurs in other text by chance.
_MIN_DISTINCTIVE_LENGTH = 12


class SecretTexts:
    """The values of the Secrets in `resources`, and `other_values` that a run read from Secrets."""

    def __init__(self, resources: list[Resource], other_values: SecretValues) -> None:
        scanner = SensitiveValues(is_exhaustive=False)
        for resource in resources:
            if tree.may_contain_in_tree(resource.root, "Secret"):
                scanner.scan_object(resource.root)
        # A `target` has to name its object, even if a Secret has the same word as a user or database name.
        names = "\n".join(f"{resource.id.name} {resource.id.namespace}" for resource in resources)
        self._all_values, self._distinctive_values = SecretValues(), SecretValues()
        self._whole_values: set[str] = set()
        self._credentials: set[str] = set()
        for key, text in scanner.secret_data:
            is_credential = is_credential_name(key, is_in_secret=True)
            if text.strip() in ("", "true", "false"):
                continue
            if is_credential or text not in names:
                self._all_values.add(text)
            if text not in names:
                if is_credential or len(text) >= _MIN_DISTINCTIVE_LENGTH:
                    self._distinctive_values.add(text, MIN_REDACTED_LENGTH)
                if is_credential or len(text) >= MIN_REDACTED_LENGTH:
                    self._whole_values.add(text)
            credentials = find_file_credentials(text)
            self._credentials.update(credentials, [text] if is_credential else [])
            credentials = [item for item in credentials if item not in names]
            self._all_values.add(credentials)
            self._distinctive_values.add(credentials, MIN_REDACTED_LENGTH)
        self._all_values.update(other_values)
        self._distinctive_values.update(other_values)

    def may_be_in(self, text: str) -> bool:
        """Return True if `text` may contain a value. A filter or an expectation then avoids `text`."""
        return self._all_values.is_in_text(text) or self._assigns_credential(text)

    def is_in(self, text: str) -> bool:
        """Return True if `text` is a value, or contains one that cannot be there by chance."""
        return self._assigns_credential(text) or any(
            item in self._whole_values or self._distinctive_values.redact_text(item) is not item
            for item in (text, decode_secret_value(text))
        )

    def redact_message(self, message: str) -> str:
        return self._distinctive_values.redact_message(message)

    def _assigns_credential(self, text: str) -> bool:
        """Return True if `text` gives a credential of any length to a name for one, as in `--password=abc`."""
        return bool(self._credentials) and any(
            text[start:end] in self._credentials for _, start, end in find_assignments(text)
        )
