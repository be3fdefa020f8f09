"""Variables from `--var` and `--var-file`."""

import re
from collections.abc import Callable, Iterator

from postrender.core.errors import ConfigError, UsageError
from postrender.core.file_io import read_text
from postrender.manifest.ciphertext import validate_plaintext
from postrender.variables.tree_substitution import SecretString, is_variable_name, validate_variable_name
from postrender.yamltree import tree
from postrender.yamltree.parse import LocatedMap, parse_file
lazy from postrender.core.origin import Origin

# A comment needs white space before it. In double quotes, a backslash escapes a quote or itself.
_QUOTED_VALUE = r"""(?:\s*"((?:\\.|[^"\\])*)"|\s*'([^']*)')(?:\s+#.*)?"""


def read_variables(
    files: list[str], assignments: list[str], decrypt_text: Callable[[str, str], str] | None = None
) -> dict[str, str]:
    """Return the variables from `files` and then `assignments`. The last value for a name wins.

    `decrypt_text(text, path)` returns a file's plaintext. The variables of a decrypted file count as a Secret's.
    """
    variables: dict[str, str] = {}
    for path in files:
        text = read_text(path)
        plaintext = decrypt_text(text, path) if decrypt_text else text
        for line, name, value in _parse_variable_file(plaintext, path):
            if not is_variable_name(name):
                # The invalid name may be a line of a password or a key.
                raise ConfigError(
                    f"{path}:{line}: this line does not start with a variable's name: letters, digits and '_', "
                    "with no digit first. For a value of several lines, use a YAML file and a `|` block"
                ).set_location(Origin(path, line))
            variables[name] = value if plaintext is text else SecretString(value)
    for assignment in assignments:
        name, separator, value = assignment.partition("=")
        if not separator:
            raise UsageError("--var takes NAME=VALUE")
        validate_variable_name(name, "--var")
        variables[name] = value
    return variables


def _parse_variable_file(text: str, path: str) -> Iterator[tuple[int, str, str]]:
    """Yield (line number, name, value) for each variable in `text`, the env or YAML file at `path`."""
    lines = [(line_number, line.strip()) for line_number, line in enumerate(re.split(r"\r\n?|\n", text), 1)]
    lines = [(line_number, line) for line_number, line in lines if line and not line.startswith("#")]
    # The whole text is first, as the advice depends on its metadata. Truncated ciphertext is found only in its line.
    for part in ("\n".join(line for _, line in lines), *(line for _, line in lines)):
        validate_plaintext(part, path, is_file=True)
    if lines and not re.match(r"[^:={]*=", lines[0][1]):
        yield from _parse_yaml_variables(text, path)
        return
    for line_number, line in lines:
        name, separator, value = line.removeprefix("export ").partition("=")
        quoted_match = re.fullmatch(_QUOTED_VALUE, value)
        if not separator or (not quoted_match and value.lstrip().startswith(("'", '"'))):
            raise ConfigError(
                f"{path}:{line_number}: expected NAME=VALUE on one line, with any quotes around the whole value; "
                "for more lines, use a YAML file"
            ).set_location(Origin(path, line_number))
        if not quoted_match:
            value = re.split(r"\s#", value)[0].strip()
        else:
            value = quoted_match[2] if quoted_match[1] is None else re.sub(r'\\(["\\])', r"\1", quoted_match[1])
        yield line_number, name.strip(), value


def _parse_yaml_variables(text: str, path: str) -> Iterator[tuple[int, str, str]]:
    for document in parse_file(text, path, records_lines=True):
        if not isinstance(document, LocatedMap) or any(
            isinstance(value, tree.COLLECTIONS) for value in document.values()
        ):
            raise ConfigError(f"{path}: expected NAME=VALUE lines, or a mapping of names to scalars").set_location(path)
        yield from ((document.lines[name], str(name), str(tree.get_text(document, name))) for name in document)
