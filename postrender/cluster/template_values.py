"""`--template-values`: rendering the input of `apply` and `delete` as Go templates."""

from collections.abc import Iterator

from postrender.core.errors import InputError, PostrenderError, create_empty_option_error, format_pointer, warn
from postrender.core.file_io import decode_text, read_text
from postrender.core.origin import Origin
from postrender.gotemplate.budget import TemplateBudget
from postrender.gotemplate.dialects import HELM_DIALECT
from postrender.gotemplate.formatting import format_value
from postrender.gotemplate.template import GoTemplate
from postrender.gotemplate.values import convert_data
from postrender.manifest import stream
from postrender.manifest.ciphertext import validate_plaintext
from postrender.manifest.resource import Resource
from postrender.yamltree import tree
from postrender.yamltree.json_values import to_json_value
from postrender.yamltree.parse import parse_file
from postrender.yamltree.types import Node, Path
lazy from postrender.config.decryption import Decryptor


class TemplateValues:
    def __init__(self, values: Node, label: str) -> None:
        """`values` is the mapping that is the dot of each template. `label` names it in messages."""
        if not isinstance(values, dict):
            raise InputError(f"{label}: the values must be a mapping, not {tree.describe_type(values)}")
        validate_plaintext(values, label)
        self._values = to_json_value(values)
        self._label = label

    @classmethod
    def from_file(cls, path: str, decryptor: Decryptor | None) -> TemplateValues:
        if not path:
            raise create_empty_option_error("--template-values")
        text = read_text(path)
        documents = parse_file(decryptor.decrypt_text(text, path) if decryptor else text, path)
        if len(documents) > 1:
            raise InputError(f"{path}: the values must be one YAML document, not {len(documents)}")
        return cls(documents[0] if documents else {}, path)

    def render_manifests(self, data: str | bytes, source: str) -> list[Resource]:
        """Return the objects that the template `data`, from the file `source`, gives."""
        template_text = decode_text(data, source).replace("\r\n", "\n")
        # As in Helm, every number is a float64. Each file gets a copy, which functions such as `set` may modify.
        values = convert_data(self._values, float)
        text = GoTemplate(template_text, Origin(source), HELM_DIALECT, TemplateBudget()).render(values)
        for path, number in _iter_large_integers(self._values, ()):
            if format_value(float(number)) in text:
                warn(
                    "invalid-input",
                    f"the number at {format_pointer(path)} in {self._label} is printed with an exponent, as in Helm; "
                    "pipe it through int, or quote it in the values",
                    Origin(source),
                )
        label = source if text == template_text else f"{source} (rendered)"
        try:
            return stream.parse_stream(text, label).resources
        except PostrenderError as error:
            if text == template_text or error.code == "limit-exceeded":
                raise
            # The parser's message may quote a value, such as a password that is read as a tag or a repeated key.
            message = "the output is not a valid manifest; check its indentation, and pipe strings through quote"
            raise InputError(message).add_context(error.diagnostics[0].origin or Origin(label)) from None


def _iter_large_integers(node: Node, path: Path) -> Iterator[tuple[Path, int]]:
    if isinstance(node, (dict, list)):
        for key, item in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _iter_large_integers(item, (*path, key))
    elif isinstance(node, int) and abs(node) >= 1_000_000:
        yield path, node
