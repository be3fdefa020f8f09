"""The check for unreplaced placeholders in a result for a cluster, where they would overwrite live values.

`_may_have_placeholders` in __init__.py skips this module, so it must cover every text that is searched here.
"""

lazy from binascii import a2b_base64
lazy from collections.abc import Iterator

from postrender.config.dialect import Dialect
from postrender.manifest.substitution_result import is_substitution_disabled
from postrender.variables.placeholders import find_placeholders, find_variable_names, format_placeholder_lines
from postrender.yamltree import tree
lazy from postrender.checks import CheckInput, DiagnosticGroup
lazy from postrender.config.plan import Kustomization
lazy from postrender.core.diagnostics import Diagnostic, ObjectIdentity
lazy from postrender.core.origin import Origin
lazy from postrender.manifest.resource import Resource
lazy from postrender.yamltree.paths import format_path
lazy from postrender.yamltree.types import Map, Node, Path

type Occurrence = tuple[Resource, Path, str]
"""A placeholder: the resource, the path of the string, and the variable's name."""

_UNDECLARED_PROBLEM = "no variable is declared, but there are placeholders"
_UNDECLARED_REMEDY = "Declare them with --var or --var-file, or pass --no-substitute to keep them as they are."
_SCOPE_HINT = "The variables of one config do not apply to another, unless that is its base or its component."


def check(check_input: CheckInput) -> Iterator[DiagnosticGroup]:
    resources = [resource for resource in check_input.resources if not is_substitution_disabled(resource.root)]
    finder = _PlaceholderFinder(check_input)
    occurrences = (occurrence for resource in resources for occurrence in finder.find_occurrences(resource))
    if not check_input.has_variables:
        if undeclared := list(occurrences):
            yield create_placeholder_group(undeclared, _UNDECLARED_PROBLEM, _UNDECLARED_REMEDY)
        return
    if (files := _get_files_without_variables(check_input)) and (
        out_of_scope := [occurrence for occurrence in occurrences if _get_source_file(occurrence, check_input) in files]
    ):
        yield create_placeholder_group(out_of_scope, _UNDECLARED_PROBLEM, _UNDECLARED_REMEDY, _SCOPE_HINT)
    if check_input.settings.operation == "apply":
        yield from _check_encoded_variables(resources, check_input)


def _get_kustomizations(check_input: CheckInput) -> list[Kustomization]:
    return [*check_input.roots, *(nested for _, nested in check_input.nested_kustomizations)]


def _get_files_without_variables(check_input: CheckInput) -> set[str]:
    """Return the configs that no variables apply to, although another config of the run declares some."""
    files_by_state: dict[bool, set[str]] = {True: set(), False: set()}
    for owner in _get_kustomizations(check_input):
        substitution = owner.reader.substitution
        has_variables = owner.reader.dialect is Dialect.FLUX or bool(substitution and substitution.is_configured)
        files_by_state[has_variables].add(owner.config.origin.file)
    return files_by_state[False] - files_by_state[True]


def _get_source_file(occurrence: Occurrence, check_input: CheckInput) -> str | None:
    """Return the config whose variables would have replaced `occurrence`, or None if the input had variables."""
    resource, path, name = occurrence
    states = ((resource.added_by, resource.original), *resource.history)
    for cause, root in states:
        if name in find_variable_names(tree.get_text(tree.get_path(_decode_secret(root), path))):
            if cause is not None:
                # An option such as --patch has the variables of the last config.
                return cause.file or check_input.roots[-1].config.origin.file
            substitutions = filter(None, (owner.reader.substitution for owner in _get_kustomizations(check_input)))
            return (
                None
                if any(item.applies_to_input for item in substitutions)
                else check_input.roots[0].config.origin.file
            )
    return None


def format_placeholder_errors(resources: list[Resource], include_input: bool) -> Iterator[str]:
    """Yield the lines of the error for the placeholders in plain values of `resources`.

    Without `include_input`, only the resources that a config added are searched.
    """
    occurrences = [
        (resource, path, name)
        for resource in resources
        if (include_input or resource.added_by) and not is_substitution_disabled(resource.root)
        for path, name, is_text in find_placeholders(resource.root, None)
        if not is_text and not _is_schema_description(path)
    ]
    if occurrences:
        yield from create_placeholder_group(occurrences, _UNDECLARED_PROBLEM, _UNDECLARED_REMEDY).lines


class _PlaceholderFinder:
    """A search for the user's placeholders, which excludes the placeholders in a chart's output."""

    def __init__(self, check_input: CheckInput) -> None:
        self._settings = check_input.settings
        self._input_resources = check_input.input_resources or []
        self._input_strings: set[str] | None = None
        self._chart_origins = {origin for origin, _ in check_input.context.edits.chart_values}
        self._inserted_names: dict[Origin | None, set[str]] = {}
        """For each entry, the placeholders in plain values that it may have inserted into a script or a document."""
        inline_values = [
            (origin, values.get("valuesInline")) for origin, values in check_input.context.edits.chart_values
        ]
        for origin, node in (*check_input.context.edits.inserted_values, *inline_values):
            names = (name for _, name, is_text in find_placeholders(node, None) if not is_text)
            self._inserted_names.setdefault(origin, set()).update(names)

    def find_occurrences(self, resource: Resource) -> Iterator[Occurrence]:
        is_inflated = resource.added_by in self._chart_origins
        is_from_chart = is_inflated or not (resource.added_by or self._settings.substitute_all)
        if is_from_chart and not is_inflated and resource.root is resource.original:
            return
        if not _is_secret(resource.root) and not resource.may_contain("${"):
            return
        root = _decode_secret(resource.root)
        original = _decode_secret(resource.original) if is_from_chart else {}
        causes = (resource.added_by, *(cause for cause, _ in resource.history))
        inserted_names = {name for cause in causes for name in self._inserted_names.get(cause, ())}
        inline_names = self._inserted_names.get(resource.added_by, ()) if is_inflated else ()
        for path, name, is_text in find_placeholders(root if inline_names else _select_changes(original, root), None):
            if is_text and name not in inserted_names and not self._is_checked_secret_text(resource, path):
                continue
            is_chart_placeholder = is_from_chart and name in find_variable_names(
                tree.get_text(tree.get_path(original, path))
            )
            if name in inline_names or not (
                is_chart_placeholder
                or _is_schema_description(path)
                or self._is_copied(resource, root, path, is_from_chart)
            ):
                yield resource, path, name

    def _is_checked_secret_text(self, resource: Resource, path: Path) -> bool:
        """Return True if a placeholder in a multi-line value at `path` is an error, as `resource` is a Secret."""
        if not _is_secret(resource.root):
            return False
        is_apply_input = self._settings.operation == "apply" and not resource.added_by
        # Variables never apply to the files of a `secretGenerator`, which end up in `data`.
        return is_apply_input or (path[0] == "stringData" and self._settings.operation != "delete")

    def _is_copied(self, resource: Resource, root: Map, path: Path, is_from_chart: bool) -> bool:
        """Return True if the string at `path` is one of the chart's, which an entry moved or copied."""
        if is_from_chart and resource.added_by:
            return tree.get_text(tree.get_path(root, path)) in _collect_strings([resource])
        if self._input_strings is None:
            self._input_strings = set() if self._settings.substitute_all else _collect_strings(self._input_resources)
        return tree.get_text(tree.get_path(root, path)) in self._input_strings


def _collect_strings(resources: list[Resource]) -> set[str]:
    """Return the strings with a placeholder that `resources` had when they were read."""
    roots = [_decode_secret(resource.original) for resource in resources]
    strings = {
        tree.get_text(tree.get_path(root, path)) for root in roots for path, _, _ in find_placeholders(root, None)
    }
    return strings - {""}


def _select_changes(old: Node, new: Node) -> Node:
    """Return `new` without the nodes that it shares with `old`, so that those are not parsed. Indexes are kept."""
    if isinstance(old, list) and isinstance(new, list) and all(isinstance(item, dict) for item in new):
        return list(map(_select_changes, [*old, *[None] * len(new)], new, strict=False))
    if not (isinstance(old, dict) and isinstance(new, dict) and old):
        return new
    keys = tree.get_changed_keys(old, new)
    if "args" in keys and "command" in new:  # The command decides which of `args` are scripts.
        return new
    return {key: _select_changes(old.get(key), new[key]) for key in keys}


def _is_secret(root: Map) -> bool:
    return root.get("kind") == "Secret" and "/" not in tree.get_text(root, "apiVersion")


def _is_schema_description(path: Path) -> bool:
    return "openAPIV3Schema" in path and path[-1] == "description"


def _decode_secret(root: Map) -> Map:
    """Return `root` with each value of a Secret's `data` decoded, if that value is UTF-8 text in base64."""
    changes: list[tuple[Path, Node]] = []
    for key, value in tree.get_map(root, "data").items() if _is_secret(root) else ():
        try:
            text = a2b_base64("".join(tree.get_text(value).split()), strict_mode=True).decode()
        except ValueError:
            continue
        changes.append((("data", key), text))
    decoded_root: Map = tree.set_paths(root, changes)
    return decoded_root


def _check_encoded_variables(resources: list[Resource], check_input: CheckInput) -> Iterator[DiagnosticGroup]:
    """Yield the error for command-line variables inside base64, where they cannot be replaced."""
    names = set(check_input.settings.variables or ())
    if check_input.settings.stream_variables is not None:
        names.intersection_update(check_input.settings.stream_variables)
    occurrences: list[Occurrence] = [
        (resource, path, name)
        for resource in resources
        if _is_secret(resource.original) and not resource.added_by
        for path, name, _ in find_placeholders(_decode_secret(resource.root).get("data"), names, ("data",))
        if tree.get_path(resource.root, path) == tree.get_path(resource.original, path)
    ]
    if occurrences:
        remedy = "Move each value to `stringData`, or pass --no-substitute to keep it as it is."
        yield create_placeholder_group(occurrences, "variables are not replaced inside base64", remedy)


def create_placeholder_group(occurrences: list[Occurrence], problem: str, *remedies: str) -> DiagnosticGroup:
    """Create an error for each of `occurrences`, listed between the heading `problem` and the lines `remedies`."""
    diagnostics = (
        Diagnostic(
            "error",
            "unresolved-variable",
            " ".join((f"{problem}: ${{{name}}}.", *remedies)),
            resource.origin,
            ObjectIdentity.from_resource(resource),
            format_path(path),
        )
        for resource, path, name in occurrences
    )
    return DiagnosticGroup(diagnostics, [f"{problem}:", *format_placeholder_lines(occurrences), *remedies])
