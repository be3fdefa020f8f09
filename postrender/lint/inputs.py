"""Reading the paths that `check` is given, and recognizing those that are the entry of a Flux repository."""

import os
import re
from functools import cached_property

from postrender.core.errors import PostrenderError
from postrender.core.file_io import read_text
from postrender.lint.findings import CheckResult, Finding
from postrender.manifest import stream
from postrender.manifest.files import is_kustomization_file, is_manifest_name, walk_directory
lazy from postrender.config.dialect import Dialect
lazy from postrender.config.settings import Settings
lazy from postrender.core.error_text import combine_error_texts
lazy from postrender.flux.entry_discovery import EntryDiscovery, ManifestFile
lazy from postrender.manifest.resource import Resource
lazy from postrender.manifest.secrets import SecretValues
lazy from postrender.sources.checkout import Checkout, find_repository_root

_CLUSTER_GROUPS = frozenset(("kustomize.toolkit.fluxcd.io", "fluxcd.controlplane.io"))
_FLUX_GROUPS = _CLUSTER_GROUPS | {"helm.toolkit.fluxcd.io"}
# A top-level key of a manifest, in YAML or JSON. Other files, such as a chart's values, have neither key.
_MANIFEST_KEY = r"""(?m)^(?:kind|apiVersion) *:|["'](?:kind|apiVersion)["']\s*:|\A\s*\{|^--- *\{"""


class InputPath:
    """A file or a directory, with the objects that it has before any Flux object is followed."""

    def __init__(self, path: str, settings: Settings) -> None:
        self.path = path
        self.is_directory = os.path.isdir(path)
        self.result = CheckResult()
        """The files that could not be read or were left out. It is complete after an access to `resources`."""
        self.secrets: list[SecretValues] = []
        """The values that the builds read from Secrets."""
        self._settings = settings
        self._texts: dict[str, str] = {}
        self._kustomizations: list[str] = []
        self._has_build_error = False
        if self.is_directory:
            self._scan_directory()
        elif is_kustomization_file(path):
            self._kustomizations.append(path)
        else:
            self._texts[path] = read_text(path)

    @property
    def is_cluster_entry(self) -> bool:
        """Whether the path has a Flux object that applies other objects, which a HelmRelease's chart does not."""
        return not self._flux_groups.isdisjoint(_CLUSTER_GROUPS)

    @property
    def is_flux_entry(self) -> bool:
        return bool(self._flux_groups)

    @cached_property
    def resources(self) -> list[Resource]:
        files = self._build_kustomizations(Dialect.NATIVE) if self._kustomizations else []
        resources = [resource for file in files for resource in file.resources]
        for file in (file for file in files if file.error):
            self._has_build_error = True
            self.result.failures += map(Finding, combine_error_texts([file.error]).diagnostics)
        self.secrets = [file.secrets for file in files if file.secrets]
        read_paths = {path for file in files for path in (file.path, *file.input_paths)}
        directories = tuple(os.path.join(os.path.dirname(path), "") for path in self._kustomizations)
        for path in (*self._kustomizations, *self._texts):
            if read_paths and os.path.realpath(path) in read_paths:
                continue
            if path.startswith(directories):
                self.result.omissions.append(f"{path} (no kustomization lists it)")
            elif self.is_directory and not re.search(_MANIFEST_KEY, self._texts[path]):
                self.result.omissions.append(f"{path} (not a manifest)")
            else:
                resources += self._parse_file(path)
        return resources

    @cached_property
    def _flux_groups(self) -> frozenset[str]:
        """The API groups of the path's Flux objects. A search of the text usually saves a build."""
        texts = (text for text in self._texts.values() if "fluxcd." in text)
        groups = {group for text in texts for group in re.findall(r"""(?m)^apiVersion: *["']?([\w.]+)/""", text)}
        if _CLUSTER_GROUPS.isdisjoint(groups):
            groups.update(resource.id.group for resource in self.resources)
            # Flux builds some kustomizations that kustomize refuses, such as one that reads a file outside its root.
            files = self._build_kustomizations(Dialect.FLUX) if self._has_build_error else ()
            groups.update(resource.id.group for file in files for resource in file.resources)
        return _FLUX_GROUPS & groups

    def _scan_directory(self) -> None:
        for directory, subdirectories, names in walk_directory(self.path):
            if "Chart.yaml" in names:
                self.result.omissions.append(f"{directory} (a chart; check the output of `helm template`)")
                subdirectories.clear()
                continue
            for name in names:
                path = os.path.join(directory, name)
                try:
                    if is_kustomization_file(path):
                        self._kustomizations.append(path)
                    elif is_manifest_name(name):
                        self._texts[path] = read_text(path)
                except PostrenderError as error:
                    self.result.failures += map(Finding, error.diagnostics)

    def _parse_file(self, path: str) -> list[Resource]:
        try:
            return stream.parse_stream(self._texts[path], path, records_lines=True).resources
        except PostrenderError as error:
            self.result.failures += map(Finding, error.diagnostics)
            return []

    def _build_kustomizations(self, dialect: Dialect) -> list[ManifestFile]:
        """Build each kustomization that is neither a component nor a base of another."""
        directories = [os.path.dirname(path) or "." for path in self._kustomizations]
        checkout = Checkout(find_repository_root(directories))
        return EntryDiscovery(checkout, "", self._settings, {}, dialect).find_manifest_files(directories)
