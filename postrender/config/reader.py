"""A build's only access to the files of a kustomization. Variables are substituted as the files are read."""

import os
from functools import partial
lazy from collections.abc import Callable
lazy from typing import Any

from postrender.concurrency.build_lock import run_without_build_lock
from postrender.config.dialect import Dialect
from postrender.config.input_mount import MountedInput
from postrender.core.errors import PostrenderError
from postrender.core.file_io import decode_text
from postrender.manifest.substitution_result import SubstitutionResult
from postrender.yamltree.parse import parse_file
lazy from postrender.config.decryption import Decryptor
lazy from postrender.config.remote import download_file
lazy from postrender.config.resource_files import copy_resources, read_resources
lazy from postrender.config.substitution import Substitution
lazy from postrender.core.origin import Origin
lazy from postrender.manifest.resource import Resource
lazy from postrender.tools.urls import redact_url
lazy from postrender.vfs.directory import Directory
lazy from postrender.yamltree.types import Node

type ParseCache = dict[tuple[object, ...], Any]
"""Parsed files by key. Builds can share a cache, because trees are immutable."""


class ConfigReader:
    def __init__(
        self,
        directory: Directory,
        substitution: Substitution | None,
        cache: ParseCache,
        dialect: Dialect = Dialect.NATIVE,
        input_paths: set[str] | None = None,
        decryptor: Decryptor | None = None,
    ) -> None:
        self.dialect = dialect
        self.directory = directory
        self.substitution = substitution
        self.decryptor = decryptor
        self._cache = cache
        self._input_paths = input_paths

    def record_input(self, name: str) -> None:
        """Add the file `name` to the build's input paths, if those are collected."""
        if self._input_paths is not None and self.directory.is_file(name):
            self._input_paths.add(self.directory.get_real_path(name))

    def format_path(self, name: str) -> str:
        if not _is_url(name):
            return self.directory.format_path(name)
        return redact_url(name)

    def read_bytes(self, name: str, hint: str = "") -> bytes:
        """Return the content of the file or HTTP(S) URL `name`. `hint` extends the error for a missing file."""
        if not _is_url(name):
            self.record_input(name)
            return self.directory.read_bytes(name, hint)
        policy = self.directory.policy
        # A copy from --source may differ between two revisions that share the cache.
        if (key := (name, policy.is_isolated)) not in self._cache or policy.locate_copy(name.partition("?")[0]):
            self._cache[key] = run_without_build_lock(lambda: download_file(name, self.directory))
        data: bytes = self._cache[key]
        return data

    def read_text(self, name: str, hint: str = "") -> str:
        return decode_text(self.read_bytes(name, hint), self.format_path(name))

    def read_plaintext(self, name: str) -> str:
        """Return the text of the file `name`, decrypted if --decrypt is set."""
        text = self.read_text(name)
        return self.decryptor.decrypt_text(text, self.format_path(name)) if self.decryptor else text

    def substitute_variables(self, node: Node, file: str = "") -> SubstitutionResult:
        """Substitute the variables in `node`. An error names `file`."""
        if self.substitution is None:
            return SubstitutionResult(node, node)
        return self.substitution.substitute_node(node, file and self.format_path(file))

    def read_documents(self, name: str, records_lines: bool = False) -> list[Node]:
        """Return the documents of the file `name`, unsubstituted. With `records_lines`, mappings have line numbers."""
        if self.decryptor:  # The plaintext belongs to one build, so it stays out of the shared cache.
            return parse_file(self.read_plaintext(name), self.format_path(name), records_lines=records_lines)
        return self._parse_cached(
            name, records_lines, lambda text, source: parse_file(text, source, records_lines=records_lines)
        )

    def parse_inline(self, text: str, source: str, first_line: int = 1) -> list[Node]:
        """Return the documents of `text`. A Flux repository often gives one inline patch to every build."""
        if (key := ("inline", text, source, first_line)) not in self._cache:
            self._cache[key] = parse_file(text, source, first_line)
        documents: list[Node] = self._cache[key]
        return documents

    def read_resources(self, name: str, text: str | None, listed_at: Origin, hint: str) -> list[Resource]:
        """Return the resources in `text`, or else in the file `name`. `hint` extends the error for a missing file."""
        read = partial(read_resources, dialect=self.dialect)
        if text is not None:
            resources = copy_resources(read(text, name), listed_at)
        else:
            resources = copy_resources(
                self._parse_cached(name, ("resources", self.dialect), read, hint, listed_at), listed_at
            )
        if self.decryptor:
            resources = self.decryptor.decrypt_resources(resources, read)
        if self.substitution:
            self.substitution.substitute_resources(resources)
        return resources

    def get_input(self, name: str) -> MountedInput | None:
        """Return the input stream if it is mounted as the file `name`."""
        content = self.directory.filesystem.get_parsed_content(self.get_mount_path(name))
        return content if isinstance(content, MountedInput) else None

    def get_mount_path(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.directory.path, name))

    def read_input(self, mounted_input: MountedInput) -> list[Resource]:
        resources = [resource.copy_for_build() for resource in mounted_input.resources]
        if self.decryptor:
            resources = self.decryptor.decrypt_resources(resources)
        if self.substitution:
            self.substitution.substitute_input(resources, mounted_input.substituted_names)
        return resources

    def _parse_cached[T](
        self, name: str, parse_mode: object, parse: Callable[[str, str], T], hint: str = "", listed_at: object = ""
    ) -> T:
        """Return the result of `parse` for the file `name`, cached for each `parse_mode`."""
        key = (self.directory.get_cache_key(name), parse_mode)
        if key in self._cache:
            self.record_input(name)
        else:
            try:
                text = self.read_text(name, hint)
            except PostrenderError as error:
                raise error.add_context(listed_at) if listed_at else error from None
            # Another filesystem, such as that of another revision, may have had the same text at this path.
            source = self.format_path(name)
            if (content_key := (text, source, parse_mode)) not in self._cache:
                self._cache[content_key] = parse(text, source)
            self._cache[key] = self._cache[content_key]
        result: T = self._cache[key]
        return result


def _is_url(name: str) -> bool:
    return name.startswith(("http://", "https://"))
