"""The delimiters and functions of Helm's templates, and of flux-operator's."""

from dataclasses import dataclass

from postrender.gotemplate.functions import arithmetic, containers, encodings, patterns, predefined, strings
from postrender.gotemplate.serialization import encode_yaml
from postrender.gotemplate.signatures import Function, FunctionTable

# Each of these has an alias such as `mustToJson`, which differs only in how Go reports a failure.
_MUST_NAMES = (
    *("append", "chunk", "compact", "deepCopy", "first", "fromJson", "has", "initial", "last", "merge"),
    *("mergeOverwrite", "prepend", "regexFind", "regexFindAll", "regexMatch", "regexReplaceAll"),
    *("regexReplaceAllLiteral", "regexSplit", "rest", "reverse", "slice", "toJson", "toPrettyJson", "toRawJson"),
    *("toYaml", "uniq", "without"),
)


@dataclass(frozen=True)
class TemplateDialect:
    delimiters: tuple[str, str]
    functions: FunctionTable
    is_helm: bool = False
    """True if the dialect has `include` and `tpl`, and prints nothing for nil."""


def _combine_functions(*tables: FunctionTable) -> FunctionTable:
    common_tables = (module.FUNCTIONS for module in (predefined, strings, patterns, containers, encodings))
    functions = {name: function for table in (*common_tables, *tables) for name, function in table.items()}
    return functions | {
        f"must{name[0].upper()}{name[1:]}": functions[name] for name in _MUST_NAMES if name in functions
    }


HELM_DIALECT = TemplateDialect(
    ("{{", "}}"),
    _combine_functions(
        arithmetic.create_functions(arithmetic.cast_string),
        {
            "required": Function("string any", containers.require_value),
            "toYaml": Function("any", lambda value: encode_yaml(value).removesuffix("\n"), is_deep=True),
            "fromYaml": Function("string", lambda text: encodings.require_container(encodings.parse_yaml(text), dict)),
            "fromJson": Function("string", lambda text: encodings.require_container(encodings.parse_json(text), dict)),
            "fromYamlArray": Function(
                "string", lambda text: encodings.require_container(encodings.parse_yaml(text), list)
            ),
            "fromJsonArray": Function(
                "string", lambda text: encodings.require_container(encodings.parse_json(text), list)
            ),
            "deepCopy": Function("any", containers.copy_value, is_deep=True),
            "merge": Function(
                "map map...", lambda first, *others: containers.merge_mappings(first, others, False), is_deep=True
            ),
            "mergeOverwrite": Function(
                "map map...", lambda first, *others: containers.merge_mappings(first, others, True), is_deep=True
            ),
            "nospace": Function("string", strings.remove_whitespace),
            "multiLineIndent": Function("int string", strings.indent_lines),
        },
    )
    | {"mustFromJson": encodings.FUNCTIONS["fromJson"]},
    is_helm=True,
)

RESOURCE_SET_DIALECT = TemplateDialect(
    ("<<", ">>"),
    _combine_functions(
        arithmetic.create_functions(arithmetic.parse_integer_or_zero),
        {
            "inputs": Function("", dict),
            "slugify": Function("string", strings.create_slug),
            "toYaml": Function("any", encode_yaml, is_deep=True),
        },
    ),
)
"""slim-sprig's functions and the operator's. The caller of `GoTemplate.render` overrides `inputs`."""
