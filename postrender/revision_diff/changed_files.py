"""Finding the changed files that may affect a cluster and that no build read.

Paths are relative to the repository's root, which is the empty string.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from postrender.comparison.report import UncomparedFile
from postrender.config.raw_config import POSTRENDER_CONFIG_NAME
from postrender.core.file_io import KUSTOMIZATION_NAMES
from postrender.manifest.resource import Resource
from postrender.revision_diff.base_checkout import BaseCheckout
from postrender.revision_diff.replaced_refs import has_changed_replaced_ref
from postrender.sources.checkout import Checkout
from postrender.vfs.file_tree import FileTree, TreeFile
from postrender.vfs.filesystem import is_within
from postrender.yamltree import tree

_CONFIG_NAMES = (*KUSTOMIZATION_NAMES, POSTRENDER_CONFIG_NAME)
_DOCUMENTATION = re.compile(
    r"(?i).*\.(?:md|mdx|markdown|rst|adoc|png|jpe?g|gif|svg|webp|pdf|drawio|excalidraw)(?:\.gotmpl)?"
    r"|(?:readme|licen[cs]e|notice|changelog|authors|maintainers|contributing|(?:code)?owners)(?:\.txt)?"
)
_DOCUMENTATION_DIRECTORIES = frozenset(("doc", "docs", "documentation"))
# YAML and JSON, templates of them, languages that generate manifests, and chart archives.
_DATA_FILE = re.compile(r"(?i).*\.(?:(?:ya?ml|json)(?:\.\w+)?|jsonnet|libsonnet|cue|gotmpl|tpl|tgz)")
_DATA_DESCRIPTION = "a values or data file"
_DEVELOPMENT_CONFIG = re.compile(
    r"(?i)(?:mkdocs|renovate|taskfile|package|package-lock|tsconfig|codecov|lefthook|azure-pipelines|artifacthub-repo)"
    r"\.(?:ya?ml|json5?)"
)
_OBJECT_FIELDS = [re.compile(rb"""\b%b["']?\s*:""" % name) for name in (b"apiVersion", b"kind", b"metadata")]


class ChangedFiles:
    """The files that differ between the base and the working tree."""

    def __init__(self, base: BaseCheckout, working: Checkout, path: str, read_paths: set[str]) -> None:
        """Index the changes. `path` is the PATH argument, and `read_paths` are the changed files that a build read."""
        self.path = working.resolve_path(path).removeprefix(working.root_directory).lstrip("/")
        self._working_files, self._base_files = self._trees = (working.files, base.files)
        self._root_directory, self._changed_paths = working.root_directory, base.changed_paths
        self._submodules = [UncomparedFile(*item) for item in sorted(base.unreadable_submodules.items())]
        self._changed_refs = [
            UncomparedFile(path, "a kustomization that changes the ref of a remote base, which --source replaces")
            for path in sorted(base.changed_paths & read_paths)
            if posixpath.basename(path) in KUSTOMIZATION_NAMES and has_changed_replaced_ref(path, base, working)
        ]
        self._unread_paths = sorted(base.changed_paths - read_paths)
        # A kustomization's file stands for its directory.
        if posixpath.basename(self.path) in KUSTOMIZATION_NAMES:
            self.path = posixpath.dirname(self.path)

    def has_sources(self) -> bool:
        """Return True if PATH contains a chart or a kustomization, or a changed file to list."""
        return bool(self.list_unread([])) or any(self._find_files(self.path, ("Chart.yaml", *_CONFIG_NAMES)))

    def has_changed_input(self, real_directory: str) -> bool:
        """Return True if a changed file is one that a build of `real_directory` could read."""
        if not is_within(real_directory, self._root_directory):
            return False
        directory = real_directory.removeprefix(self._root_directory).lstrip("/")
        references = self._find_references(directory) if self._changed_paths else set()
        return any(self._describe_input(path, directory, references) for path in self._changed_paths)

    def has_unread_outside_path(self) -> bool:
        """Return True if a generator would add files to the list."""
        return len(self._list_unread_under("")) > len(self._list_unread_under(self.path))

    def list_unread(self, generators: Sequence[Resource], has_hidden_readers: bool = False) -> list[UncomparedFile]:
        """Return the unread files under PATH or, with `generators` or `has_hidden_readers`, in the whole repository.

        A changed submodule that cannot be read, and a changed ref that --source overrides, are always listed.
        """
        source_directories = set(_list_source_directories(generators))
        files = self._list_unread_under("" if generators else self.path, source_directories)
        if has_hidden_readers and not generators:
            # A Kustomization reads a file that is not a manifest only if a kustomization names it.
            references = self._find_references("") if self._unread_paths else set()
            files += [
                file
                for file in self._list_unread_under("")
                if file not in files and (file.path in references or not file.reason.startswith(_DATA_DESCRIPTION))
            ]
        return self._submodules + self._changed_refs + files

    def _list_unread_under(self, directory: str, source_directories: Iterable[str] = ()) -> list[UncomparedFile]:
        if not self._unread_paths:
            return []
        references = self._find_references(directory)
        uncompared_files = []
        for path in self._unread_paths:
            if description := self._describe_input(path, directory, references, source_directories):
                state = "deleted" if self._working_files.get(path) is None and self._base_files.get(path) else "changed"
                uncompared_files.append(UncomparedFile(path, f"{description} that was {state}, and that no build read"))
        return uncompared_files

    def _describe_input(
        self, path: str, directory: str, references: set[str], source_directories: Iterable[str] = ()
    ) -> str:
        """Return what kind of input `path` is to `directory`, whose kustomizations name `references`, or ""."""
        parents = _list_parents(path)
        if path in references:
            return self._describe_file(path) or "an input of a kustomization"
        if path == directory or directory in parents or not references.isdisjoint(self._find_charts(path)):
            return self._describe_file(path, not set(parents).isdisjoint(source_directories))
        return ""

    def _describe_file(self, path: str, is_in_source_directory: bool = False) -> str:
        """Return what kind of input `path` is, or "" for documentation and other files that no cluster gets."""
        *directories, name = path.split("/")
        if name in _CONFIG_NAMES:
            return "a config" if name == POSTRENDER_CONFIG_NAME else "a kustomization"
        is_documentation = _DOCUMENTATION.fullmatch(name) is not None
        for chart in self._find_charts(path):
            first_part = path.removeprefix(chart).lstrip("/").partition("/")[0]
            # A template can include a document from any other directory of its chart.
            is_chart_documentation = is_documentation and (
                first_part == name or first_part in _DOCUMENTATION_DIRECTORIES
            )
            if chart or first_part in ("templates", "charts", "crds", "files"):
                is_hidden = first_part.startswith(".") and not first_part.startswith((".helmignore", ".argocd-source"))
                return "" if is_chart_documentation or is_hidden else "a file of a chart"
        if is_documentation:
            return ""
        if name.startswith(".argocd-source"):
            return "a config"
        files = [item for files in self._trees if isinstance(item := files.get(path), TreeFile)]
        is_hidden = any(part.startswith(".") for part in (*directories, name))
        is_auxiliary = is_hidden or not _DOCUMENTATION_DIRECTORIES.isdisjoint(directories)
        if not files:
            # `FileTree` omits symlinks.
            return "" if is_auxiliary else "a symlink"
        if _DATA_FILE.fullmatch(name):
            if directories[:1] != [".github"] and any(map(_contains_object, files)):
                return "a manifest"
            if not (is_auxiliary or _DEVELOPMENT_CONFIG.fullmatch(name)):
                return _DATA_DESCRIPTION
        return "a source file" if is_in_source_directory and not is_auxiliary else ""

    def _find_charts(self, path: str) -> list[str]:
        """Return the chart directories that contain `path`, the innermost first."""
        return [parent for parent in _list_parents(path) if parent in self._chart_directories]

    @cached_property
    def _chart_directories(self) -> set[str]:
        parents = {parent for path in self._changed_paths for parent in _list_parents(path)}
        return {parent for parent in parents if any(files.get(f"{parent}/Chart.yaml") for files in self._trees)}

    def _find_files(self, directory: str, names: Sequence[str]) -> Iterator[str]:
        if isinstance(files := self._working_files.get(directory), FileTree):
            paths = (posixpath.join(directory, path) for path, _ in files.walk())
            yield from (path for path in paths if posixpath.basename(path) in names)

    def _find_references(self, directory: str) -> set[str]:
        """Return the paths that the kustomizations under `directory` name, directly or through their bases.

        Every word counts as a path, so a kustomization that does not parse is covered too.
        """
        pending = list(self._find_files(directory, _CONFIG_NAMES))
        references = set(pending)
        while pending:
            config_path = pending.pop()
            if not isinstance(file := self._working_files.get(config_path), TreeFile):
                continue
            text = re.sub(r"(?m)(?:^|\s)#.*", "", file.read().decode(errors="replace"))
            for word in set(re.findall(r"""[^\s"'=,:\[\]{}]+""", text)):
                path = posixpath.normpath(posixpath.join(posixpath.dirname(config_path), word))
                if path not in references and (item := self._working_files.get(path) or self._base_files.get(path)):
                    bases = [f"{path}/{name}" for name in _CONFIG_NAMES] if isinstance(item, FileTree) else []
                    references.update((path, *bases))
                    pending += bases
        return references


def _list_parents(path: str) -> list[str]:
    names = path.split("/")
    return ["/".join(names[:count]) for count in reversed(range(len(names)))]


def _contains_object(file: TreeFile) -> bool:
    content = file.read()
    return all(pattern.search(content) for pattern in _OBJECT_FIELDS)


def _list_source_directories(generators: Sequence[Resource]) -> Iterator[str]:
    """Yield the directories that Argo CD Applications name. A plugin may read any file in them."""
    for resource in generators:
        for source in (tree.get(resource.root, "spec", "source"), *tree.get_list(resource.root, "spec", "sources")):
            yield posixpath.normpath(tree.get_text(source, "path").lstrip("/"))
