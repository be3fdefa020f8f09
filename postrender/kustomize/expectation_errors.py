"""The message of a failed `expect`, which shows both values unless they may be a Secret's."""

import json
from collections.abc import Iterable, Iterator

from postrender.manifest.resource import Resource
from postrender.manifest.secrets import SecretValues, is_secret_path
from postrender.manifest.sensitive import SensitiveValues
from postrender.patch.conditions import ANY_VALUE, Condition
from postrender.patch.errors import ExpectationError
from postrender.patch.secret_files import find_file_credentials
from postrender.yamltree import tree
from postrender.yamltree.types import Node

_MAX_VALUE_LENGTH = 300


def create_expectation_error(
    condition: Condition, actual: Node, resource: Resource, resources: Iterable[Resource], secrets: SecretValues
) -> ExpectationError:
    """Return the error for the value `actual` in `resource`. `resources` and `secrets` have the values to hide."""
    if condition.expected is ANY_VALUE:
        message = "expected a value, but found none"
    elif _may_be_secret(condition, actual, resource, resources, secrets):
        message = "expected a value, but found none"
        if actual is not None:
            message = f"expected {'no' if condition.expected is None else 'another'} value"
        message += " (values are not shown, as they may be a Secret's)"
    else:
        expected_text, actual_text = _format_values([condition.expected, actual])
        message = f"expected {expected_text}, but found {actual_text}"
    return ExpectationError.from_message(message, condition.path)


def _may_be_secret(
    condition: Condition, actual: Node, resource: Resource, resources: Iterable[Resource], secrets: SecretValues
) -> bool:
    if is_secret_path(resource.kind, condition.segments):
        return True
    all_secrets = SecretValues()
    all_secrets.update(secrets)
    all_secrets.add_resources(resources)
    # An earlier entry may have changed a Secret whose value the chart also wrote elsewhere.
    all_secrets.add_resources(Resource(item.original) for item in resources if item.kind == "Secret")
    # These are the values of a Secret that is nested in the object, and the credentials in a HelmRelease.
    if resource.kind != "Secret":
        sensitive = SensitiveValues().scan_object(resource.root)
        all_secrets.add([text for _, text in (*sensitive.secret_data, *sensitive.scalars)])
    all_secrets.add([find_file_credentials(text) for text in all_secrets.get_values()])
    return any(map(all_secrets.is_in_text, _iter_texts([condition.expected, actual])))


def _iter_texts(node: Node) -> Iterator[str]:
    if isinstance(node, tree.COLLECTIONS):
        for child in (*node, *node.values()) if isinstance(node, dict) else node:
            yield from _iter_texts(child)
    elif text := tree.get_text(node):
        yield text


def _format_values(values: list[Node]) -> list[str]:
    """Return `values` as JSON. Long ones are cut to the part where they start to differ."""
    texts = ["no value" if value is None else json.dumps(tree.to_python(value), ensure_ascii=False) for value in values]
    if max(map(len, texts)) <= _MAX_VALUE_LENGTH:
        return texts
    start = max(0, tree.count_common_ends(*texts)[0] - _MAX_VALUE_LENGTH // 4)
    end = start + _MAX_VALUE_LENGTH
    return ["..." * (start > 0) + text[start:end] + "..." * (len(text) > end) for text in texts]
