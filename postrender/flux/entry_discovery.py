"""Finding the objects at the entry paths, which belong to the implicit root Kustomization."""

import os
import re
from collections.abc import Callable, Iterator
from copy import copy

from postrender.config.dialect import Dialect
from postrender.config.flux_objects import is_flux_kustomization
from postrender.config.raw_config import FluxContext, RawConfig, read_raw_config
from postrender.config.resource_files import read_resources
from postrender.config.settings import Settings
from postrender.core.error_text import ErrorText, locate_text, warn_with_location
from postrender.core.errors import PostrenderError
from postrender.core.file_io import KUSTOMIZATION_NAMES, decode_text
from postrender.core.origin import Origin
from postrender.flux.build_cache import BUILD_CACHE_KEY, BuildCache
from postrender.flux.build_output import BuildOutput, run_build
from postrender.kustomize.match_tracker import FluxMatches
from postrender.manifest.files import OBJECT_KIND_PATTERN, contains_objects, is_kustomization_file, is_manifest_name
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import SecretValues
from postrender.sources.checkout import Checkout
from postrender.vfs.directory import Directory
from postrender.vfs.filesystem import FileSystem
lazy from postrender.config.reader import ParseCache
lazy from postrender.vfs.recording_filesystem import RecordingFileSystem

_HIDDEN_MANIFEST_NAME = re.compile(r"\..*\.ya?ml")
_NEEDED_FILE_PATTERN = rf"{OBJECT_KIND_PATTERN}|\.fluxcd\.io/v|\.controlplane\.io/v|kind: *(?:HelmRelease|\w+Secret)"


class ManifestFile:
    """The objects of a manifest or kustomization file. A Kustomization that reads the file supersedes them."""

    def __init__(
        self,
        path: str,
        read_objects: Callable[[ManifestFile], list[Resource]],
        is_needed: bool = True,
        kustomization_directory: str = "",
    ) -> None:
        self.path = path
        self.kustomization_directory = kustomization_directory
        """The display path of the directory, if the file is a kustomization."""
        self.input_paths: set[str] = set()
        self.matches = FluxMatches()
        self.secrets = SecretValues()
        self.resources: list[Resource] = []
        self.error = ""
        self.is_needed = is_needed
        """Whether a release may need the file. If not, its error counts only when every object is requested."""
        try:
            self.resources = read_objects(self)
        except PostrenderError as error:
            self.error = ErrorText.from_error(error)


class EntryDiscovery:
    def __init__(
        self,
        checkout: Checkout,
        source_root: str,
        settings: Settings,
        cache: ParseCache,
        dialect: Dialect = Dialect.FLUX,
        has_submodules: bool = True,
        is_archive: bool = False,
    ) -> None:
        self._is_archive = is_archive
        self._has_submodules = has_submodules
        self._dialect = dialect
        self._checkout = checkout
        self._source_root = source_root
        self._settings = settings
        self._cache = cache
        self._build_cache: BuildCache | None = cache.get(BUILD_CACHE_KEY)

    def find_manifest_files(self, paths: list[str]) -> list[ManifestFile]:
        """Return the files at `paths`. A kustomization is built, and the files that it reads are omitted."""
        files = {file.path: file for path in paths for file in self._scan_path(path)}
        consumed_paths = {path for file in files.values() for path in file.input_paths - {file.path}}
        return [self._decrypt_file(file) for file in files.values() if file.path not in consumed_paths]

    def _decrypt_file(self, file: ManifestFile) -> ManifestFile:
        """Return `file` with its objects decrypted, if --decrypt is set. A failure becomes the error of `file`."""
        try:
            if self._settings.decryptor:
                self._settings.decryptor.bind_secrets(file.secrets).decrypt_built_resources(file.resources)
        except PostrenderError as error:
            file.resources, file.error = [], ErrorText.from_error(error)
        return file

    def _open_directory(self, path: str) -> Directory:
        return self._checkout.open_directory(
            path, self._settings.is_restricted, self._dialect, self._has_submodules, self._is_archive
        )

    def _scan_path(self, path: str) -> Iterator[ManifestFile]:
        directory = self._open_directory(path)
        if directory.is_directory("."):
            manifest_files = list(self._scan_directory(directory, set(), applies_ignore_rules=True))
            # An explicit path is read even if Flux's ignore rules exclude all of its files.
            yield from manifest_files or self._scan_directory(directory, set(), applies_ignore_rules=False)
        elif is_kustomization_file(path, self._checkout.read_text):
            yield self._build_kustomization(self._open_directory(os.path.dirname(path) or "."))
        else:
            yield _parse_manifest_file(directory.path, path, self._checkout.read_text(path))

    def _scan_directory(
        self, directory: Directory, visited_paths: set[str], applies_ignore_rules: bool, reads_hidden: bool = False
    ) -> Iterator[ManifestFile]:
        def is_included(name: str) -> bool:
            return not (
                applies_ignore_rules and self._checkout.is_ignored(directory.get_real_path(name), self._source_root)
            )

        if directory.path in visited_paths:
            return
        is_entry = not visited_paths
        visited_paths.add(directory.path)
        subdirectories, files = directory.list_entries()
        link_errors = {name: error for name in files if (error := _find_symlink_error(directory, name))}
        for name, error in link_errors.items():
            if is_manifest_name(name) or name in KUSTOMIZATION_NAMES:
                yield _create_failed_file(directory, name, error)
            elif not name.startswith(".") and not os.path.splitext(name)[1]:
                warning = locate_text(f"{error}; nothing under it is read", Origin(directory.format_path(name)))
                warn_with_location("incomplete-result", warning)
        if not link_errors.keys().isdisjoint(KUSTOMIZATION_NAMES):
            return
        name = directory.find_kustomization_name() or ""
        if name and is_included(name) and is_kustomization_file(name, lambda _: _read_text(directory, name)):
            if not re.search(r"(?m)^kind: *.?Component", _read_text(directory, name)):
                yield self._build_kustomization(directory)
            return
        if "Chart.yaml" in files:
            return
        files = [file for file in files if file not in link_errors]
        manifest_files = [_read_file(directory, file) for file in files if is_manifest_name(file) and is_included(file)]
        yield from manifest_files
        if is_entry and self._dialect is Dialect.FLUX:
            # A directory with a Flux Kustomization directly in it is what Flux builds, and Flux skips no hidden name.
            reads_hidden = any(is_flux_kustomization(item.root) for file in manifest_files for item in file.resources)
        hidden_names = (file for file in files if reads_hidden and _HIDDEN_MANIFEST_NAME.fullmatch(file))
        hidden_files = (_read_file(directory, file) for file in hidden_names if is_included(file))
        yield from (file for file in hidden_files if file.resources)
        for child in subdirectories:
            if not child.startswith(".") or (reads_hidden and child != ".git"):
                subdirectory = directory.open_subdirectory(child)
                yield from self._scan_directory(subdirectory, visited_paths, applies_ignore_rules, reads_hidden)

    def _build_kustomization(self, directory: Directory) -> ManifestFile:
        def build_resources(manifest_file: ManifestFile) -> list[Resource]:
            output = self._get_build_output(directory, manifest_file.input_paths)
            manifest_file.matches, manifest_file.secrets = output.matches, output.secrets
            return [item.copy_for_build() for item in output.resources] if self._build_cache else output.resources

        return ManifestFile(
            directory.get_real_path(directory.find_kustomization_name() or ""),
            build_resources,
            kustomization_directory=directory.display_path,
        )

    def _get_build_output(self, directory: Directory, input_paths: set[str]) -> BuildOutput:
        """Build the kustomization in `directory`, unless the other revision has, and add its files to `input_paths`."""
        if not self._build_cache:
            return self._run_build(directory, input_paths)
        key = directory.path, directory.display_path, self._is_archive
        if output := self._build_cache.find_entry_output(key, directory.filesystem, self._settings.use_canaries):
            input_paths |= output.input_paths
            return output
        recording, policy = RecordingFileSystem(directory.filesystem), copy(directory.policy)
        remote_urls = []

        def locate_copy(url: str) -> tuple[FileSystem, str] | None:
            remote_urls.append(url)
            return directory.policy.locate_copy(url)

        policy.locate_copy = locate_copy
        output = self._run_build(Directory(recording, directory.path, directory.display_path, policy), input_paths)
        if not remote_urls:  # --source may replace one with a file that `recording` lacks.
            self._build_cache.add_entry_output(key, recording, output)
        return output

    def _run_build(self, directory: Directory, input_paths: set[str]) -> BuildOutput:
        raw_config, flux = read_raw_config(directory), FluxContext() if self._dialect is Dialect.FLUX else None
        config = RawConfig(raw_config.fields, raw_config.origin, directory, flux)
        return run_build(config, self._settings, self._cache, input_paths)


def _find_symlink_error(directory: Directory, name: str) -> str:
    """Return the reason why `name` in `directory` is a symlink that cannot be read, or an empty string."""
    try:
        return (
            ""
            if directory.exists(name)
            else f"{directory.format_path(name)} is a symlink to a missing or git-ignored file"
        )
    except PostrenderError as error:
        return f"{directory.display_path}: {error}"


def _create_failed_file(directory: Directory, name: str, error: str) -> ManifestFile:
    manifest_file = ManifestFile(os.path.join(directory.path, name), lambda _: [])
    manifest_file.error = locate_text(error, Origin(directory.format_path(name)))
    return manifest_file


def _read_file(directory: Directory, name: str) -> ManifestFile:
    file = _parse_manifest_file(directory.get_real_path(name), directory.format_path(name), _read_text(directory, name))
    # This differs from `file.path` if `name` is a symlink.
    file.input_paths.add(os.path.join(directory.path, name))
    return file


def _read_text(directory: Directory, name: str) -> str:
    """Read the file `name` in `directory`. The load restrictor does not apply outside a kustomization."""
    return decode_text(
        directory.filesystem.read_file(directory.resolve(name), directory.format_path(name)),
        directory.format_path(name),
    )


def _parse_manifest_file(real_path: str, display_path: str, text: str) -> ManifestFile:
    def read_objects(_: ManifestFile) -> list[Resource]:
        return (
            read_resources(text, display_path, dialect=Dialect.FLUX)
            if "kind" in text and contains_objects(text, display_path)
            else []
        )

    return ManifestFile(real_path, read_objects, is_needed=re.search(_NEEDED_FILE_PATTERN, text) is not None)
