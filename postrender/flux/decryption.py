"""Decryption by kustomize-controller's rules: some files before the build, and objects before substitution.

https://github.com/fluxcd/kustomize-controller/blob/main/internal/decryptor/decryptor.go
"""

from collections.abc import Callable

from postrender.config.decryption import Decryptor
from postrender.core.errors import PostrenderError
from postrender.core.origin import Origin
from postrender.manifest import sops_files, stream
from postrender.manifest.ciphertext import is_encrypted_value
from postrender.manifest.resource import Resource
from postrender.yamltree import tree
from postrender.yamltree.emit import emit_yaml
from postrender.yamltree.types import Map, Node

# The plaintext may still have placeholders, so the build does not validate it.
_DECRYPT_ORIGIN = Origin(entry="--decrypt", validate=False)
_DECRYPT_ANNOTATION = "kustomize.toolkit.fluxcd.io/decrypt"
_COMMENT_RULES = ("encrypted_comment_regex", "unencrypted_comment_regex")
_JSON_FORMATS = {"binary", "json"}


class FluxDecryptor(Decryptor):
    # A build changes the fields that a MAC covers. Each value still has its own authentication tag.
    verifies_mac = False

    def decrypt_generator_file(self, data: bytes, source: str, key: str, is_secret: bool) -> bytes:
        """Decrypt a Secret's file if it has the format that its name implies. Others are left for after the build."""
        expected_format, file_format = (
            sops_files.get_format_for_name(key or source),
            sops_files.detect_format(data, key),
        )
        if not key and expected_format == "binary":
            expected_format = "dotenv"
        if is_secret and (file_format == expected_format or {file_format, expected_format} == _JSON_FORMATS):
            return self.decrypt_file(data, source, expected_format)
        return data

    def decrypt_resources(
        self, resources: list[Resource], parse: Callable[[str, str], list[Resource]] | None = None
    ) -> list[Resource]:
        """Return `resources` unchanged, as patches and name hashes see their ciphertext."""
        return resources

    def decrypt_built_resources(self, resources: list[Resource]) -> None:
        """Decrypt each of `resources` that has SOPS metadata, and the encrypted files in the other Secrets."""
        resources_by_mac: dict[str, list[Resource]] = {}
        for resource in resources:
            if tree.get_text(resource.annotations, _DECRYPT_ANNOTATION).lower() == "disabled":
                continue
            if mac := sops_files.get_mac(resource.root):
                resources_by_mac.setdefault(mac, []).append(resource)
            elif resource.kind == "Secret":
                self.decrypt_data_files(resource, ("data",), sops_files.get_format_for_name)
        for group in resources_by_mac.values():
            try:
                text = stream.join_streams(emit_yaml(_remove_comment_rules(item.root)) for item in group)
                roots, _ = self.decrypt_roots([item.root for item in group], text)
            except PostrenderError as error:
                raise error.add_context(f"cannot decrypt {group[0].location}") from None
            for resource, root in zip(group, roots, strict=True):
                resource.update(root, _DECRYPT_ORIGIN)


def _remove_comment_rules(root: Map) -> Map:
    """Return `root` in a form that sops can decrypt without the comments that selected the encrypted values."""
    metadata = tree.get_map(root, "sops")
    if not any(map(metadata.get, _COMMENT_RULES)):
        return root
    return {**_replace_public_values(root), "sops": tree.remove_keys(metadata, *_COMMENT_RULES)}


def _replace_public_values(node: Node) -> Node:
    """Return `node` with null, which sops ignores, in place of each value that is not encrypted."""
    if isinstance(node, dict):
        return {key: _replace_public_values(node[key]) for key in node}
    if isinstance(node, list):
        return list(map(_replace_public_values, node))
    return node if is_encrypted_value(node) else None
