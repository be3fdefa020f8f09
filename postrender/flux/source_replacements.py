"""The --source option, which replaces a source, selected by name or URL prefix, with a path or another URL."""

import os
import re
from collections.abc import Mapping
lazy from urllib.parse import unquote

from postrender.core.errors import InputError, UsageError
from postrender.sources.checkout import Checkout
from postrender.sources.source import Source
from postrender.tools.urls import redact_url
from postrender.vfs.disk import DISK
from postrender.vfs.filesystem import FileSystem, is_within

_URL_PATTERN = r"\w+://|[\w.-]+@[\w.-]+:"


def parse_replacements(arguments: list[str]) -> dict[str, str]:
    """Return the target of each selector in `arguments`, which have the form FROM=TO."""
    pairs = [argument.partition("=")[::2] for argument in arguments]
    if not all(selector and target for selector, target in pairs):
        raise UsageError("--source takes FROM=TO, where FROM is NAMESPACE/NAME or a URL prefix, and TO a path or a URL")
    return dict(pairs)


class SourceReplacements:
    def __init__(self, targets: Mapping[str, str], checkout: Checkout) -> None:
        self._targets = targets
        self._checkout = checkout
        self._resource_urls: set[str] = set()
        self.copy_read_count = 0
        """The number of remote bases and files that `locate_copy` has replaced."""
        checkout.allow_file_urls(targets.values())
        checkout.locate_copy = self.locate_copy

    def locate_copy(self, url: str) -> tuple[FileSystem, str] | None:
        """Return the filesystem and the path that replace `url`, a remote base or file of a kustomization, if any."""
        self._resource_urls.add(url)
        target = self.find_target("", url, is_working_tree=False)
        if not target or re.match(_URL_PATTERN, target):
            return None
        filesystem, path = self._checkout.locate(target)
        if filesystem.get_type(path) is None:
            target = self.find_target("", re.sub(r"\.git(?=/|\Z)", "", url), is_working_tree=False) or target
            filesystem, path = self._checkout.locate(target)
        if filesystem.get_type(path) is None:
            raise InputError(f"--source: {target}, which replaces {redact_url(url)}, does not exist")
        self.copy_read_count += 1
        return filesystem, path

    def find_target(self, name: str, url: str, is_working_tree: bool) -> str:
        """Return the replacement for the source `name`, or else for the longest prefix of `url`, or an empty string.

        If the source `is_working_tree`, only its name or its complete URL selects it.
        """
        if name in self._targets:
            return self._targets[name]
        prefix = max((selector for selector in self._targets if _is_url_prefix(selector, url)), key=len, default="")
        suffix = url.removeprefix(prefix).removeprefix(".git").strip("/")
        if not prefix or (is_working_tree and suffix):
            return ""
        target = self._targets[prefix]
        if not suffix:
            return target
        self._validate_url_suffix(url, target, suffix)
        return f"{target.rstrip('/')}/{suffix}"

    def redirect_source(self, source: Source, target: str) -> Source:
        """Point `source` at `target`, a URL or a path, and return `source`."""
        if re.match(_URL_PATTERN, target):
            source.spec = {**source.spec, "url": target}
        else:
            source.filesystem, source.local_path = self._checkout.locate(target)
            if source.filesystem.get_type(source.local_path) is None and target.endswith(".git"):
                source.filesystem, source.local_path = self._checkout.locate(target.removesuffix(".git"))
        return source

    def list_unmatched_selectors(self, names: set[str], urls: set[str]) -> list[str]:
        """Return the selectors that match none of `names` and `urls`, with credentials redacted."""
        return [
            redact_url(selector)
            for selector in self._targets
            if selector not in names and not any(_is_url_prefix(selector, url) for url in urls | self._resource_urls)
        ]

    def _validate_url_suffix(self, url: str, target: str, suffix: str) -> None:
        """Raise if `suffix`, which the repository controls, leads out of `target` or to git-ignored files."""
        is_forbidden = not {"..", ".git"}.isdisjoint(unquote(suffix).lower().split("/"))
        root_directory = self._checkout.root_directory
        if not is_forbidden and root_directory and is_within(root_directory, os.path.realpath(target)):
            filesystem, path = self._checkout.locate(f"{target}/{suffix}")
            is_forbidden = filesystem is DISK and self._checkout.contains(path)
        if is_forbidden:
            raise InputError(
                f"{redact_url(url)} leads out of {redact_url(target)}, or to git-ignored files; correct the URL"
            )


def _is_url_prefix(prefix: str, url: str) -> bool:
    """Return True if `url` starts with `prefix`, and `prefix` ends at a segment boundary."""
    return (
        ":" in prefix
        and url.startswith(prefix)
        and (prefix.endswith(("/", ":")) or url[len(prefix) :].partition("/")[0] in ("", ".git"))
    )
