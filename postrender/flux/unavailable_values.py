"""Values that are encrypted or generated on the cluster, and the stand-ins that replace them."""

import re
from binascii import b2a_base64
from dataclasses import dataclass

from postrender.core.errors import IncompleteResultError
from postrender.core.stand_ins import MAX_STAND_IN_LENGTH, STAND_IN_PREFIX, register_stand_in
from postrender.manifest.ciphertext import contains_ciphertext, is_encrypted
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import decode_secret_value
from postrender.yamltree import tree
from postrender.yamltree.emit import emit_yaml
from postrender.yamltree.parse import YamlError, parse_all
from postrender.yamltree.types import Map, Node

FLUX_DECRYPT_ADVICE = "pass --decrypt, if its Kustomization has `decryption`"
_STAND_IN_BY_TYPE = {"int": 1, "float": 1, "bool": False}


def create_stand_in(key: str) -> str:
    """Return a stand-in for `key` that is valid as a host name, an object name and a label value."""
    text = "-".join([STAND_IN_PREFIX, *re.findall("[a-z0-9]+", key.lower())])
    return register_stand_in(text[:MAX_STAND_IN_LENGTH].rstrip("-"))


@dataclass(frozen=True)
class UnavailableValues:
    """A ConfigMap or Secret of which only the keys are known."""

    label: str
    reason: str
    data: dict[str, str]
    """The known keys, with stand-ins for the unavailable values."""
    has_unknown_keys: bool = False
    advice: str = ""
    """A remedy that precedes the general ones in the error."""

    def require_stand_ins(self, stand_ins: bool) -> str:
        """Return the warning for a use of these values, or raise unless `stand_ins` is set."""
        if not stand_ins:
            raise IncompleteResultError(
                f"{self.label} {self.reason}; {self.advice}give the real object with --objects or --from-cluster, "
                "or, only to inspect the result, pass --stand-ins to `postrender template`"
            )
        return f"{self.label} {self.reason}, so stand-ins replace its values"


def get_encrypted_values(resource: Resource) -> UnavailableValues | None:
    if not is_encrypted_resource(resource):
        return None
    root = replace_ciphertext(resource.root)
    data = {
        str(key): decode_secret_value(value) if resource.kind == "Secret" else tree.get_text(value)
        for key, value in tree.get_map(root, "data").items()
    }
    data |= {str(key): tree.get_text(value) for key, value in tree.get_map(root, "stringData").items()}
    return UnavailableValues(str(resource), "is encrypted with SOPS", data, advice=f"{FLUX_DECRYPT_ADVICE}, or ")


def is_encrypted_resource(resource: Resource) -> bool:
    return is_encrypted(resource.root)


def get_generated_secret_name(generator: Resource) -> str:
    """Return the name of the Secret that `generator`, an ExternalSecret or a SealedSecret, creates."""
    spec = generator.root.get("spec")
    return (
        tree.get_text(spec, "target", "name")
        or tree.get_text(spec, "template", "metadata", "name")
        or generator.id.name
    )


def get_generated_values(generator: Resource) -> UnavailableValues:
    spec = tree.get_map(generator.root, "spec")
    template = tree.get_map(spec, "target", "template")
    keys = [
        *tree.get_map(spec, "encryptedData"),
        *(tree.get_text(item, "secretKey") for item in tree.get_list(spec, "data")),
    ]
    has_only_template_keys = (
        bool(template.get("data") or template.get("templateFrom")) and template.get("mergePolicy") != "Merge"
    )
    data = {} if has_only_template_keys else {str(key): create_stand_in(key) for key in keys}
    for key, text in tree.get_map(template, "data").items():
        data[str(key)] = re.sub(r"\{\{.{0,2000}?\}\}", create_stand_in(key), tree.get_text(text))
    has_unknown_keys = bool(template.get("templateFrom") or (spec.get("dataFrom") and not has_only_template_keys))
    label = f"Secret {generator.id.namespace or 'default'}/{get_generated_secret_name(generator)}"
    return UnavailableValues(
        label, f"is generated on the cluster by the {generator.kind} {generator.id.name}", data, has_unknown_keys
    )


def replace_ciphertext(root: Map) -> Map:
    """Return the object `root` with stand-ins for its ciphertext, and without SOPS metadata."""
    result: Map = _replace_in_node(root, "")
    for key, value in tree.get_map(root, "data").items() if root.get("kind") == "Secret" else ():
        text = tree.get_text(value) if tree.get_text(value).startswith("ENC[") else decode_secret_value(value)
        if contains_ciphertext(text) and key in result["data"]:
            encoded = b2a_base64(tree.get_text(_replace_in_node(text, key)).encode(), newline=False).decode()
            result = tree.set_path(result, ("data", key), encoded)
    return result


def _replace_in_node(node: Node, key: str) -> Node:
    if isinstance(node, dict):
        has_sops_metadata = "sops_mac" in node or isinstance(node.get("sops"), dict)
        node = tree.remove_keys(
            node, *(name for name in node if has_sops_metadata and name.partition("_")[0] == "sops")
        )
        return tree.set_items(node, [(name, _replace_in_node(node[name], name)) for name in node])
    if isinstance(node, list):
        return tree.map_items(node, lambda item: _replace_in_node(item, key))
    if not isinstance(node, str) or not contains_ciphertext(node):
        return node
    if match := re.fullmatch(r"ENC\[[^]]*type:(\w+)\]\s*", node):
        return _STAND_IN_BY_TYPE.get(match[1], create_stand_in(key))
    try:
        document = next(iter(parse_all(node)), None)
    except YamlError:
        document = None
    is_structured_file = isinstance(document, dict) and document.keys() != {"data", "sops"}
    return emit_yaml(_replace_in_node(document, key)) if is_structured_file else create_stand_in(key)
