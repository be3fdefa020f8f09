"""A kustomization as parsed, before validation and variable substitution."""

lazy from collections.abc import Sequence

from postrender.config.dialect import Dialect
from postrender.config.fields import KUSTOMIZATION
from postrender.core.errors import ConfigError
from postrender.core.file_io import KUSTOMIZATION_NAMES
from postrender.core.origin import Origin
from postrender.vfs.directory import Directory
from postrender.yamltree import tree
from postrender.yamltree.parse import parse_file
lazy from postrender.config import flux_fields
lazy from postrender.config.schema import ObjectSchema
lazy from postrender.yamltree.types import Map, Node

POSTRENDER_CONFIG_NAME = "postrender.yaml"


class FluxContext:
    """The Flux-specific state of a config. A root config with a context is built in `Dialect.FLUX`."""

    def __init__(self, hook_strategy: str = "combined", is_metadata_step: bool = False, group: str = "") -> None:
        self.hook_strategy = hook_strategy
        """A HelmRelease's `postRenderStrategy`."""
        self.is_metadata_step = is_metadata_step
        """Whether the config only substitutes variables and sets `commonMetadata`, without running kustomize."""
        self.group = group
        """The API group that prefixes the owner labels, or empty if none are added."""
        self.post_build: Map | None = None
        """A Kustomization's `postBuild`. None for a HelmRelease, whose variables apply to the config itself."""
        self.sibling_objects: Sequence[Map] = ()
        """Objects in the same file, which `substituteFrom` may name."""
        self.has_decryption = True
        """False for a repository's Kustomization without `decryption`, to which --decrypt does not apply."""
        self.is_edit = False
        """Whether the config is a Flux Kustomization's own fields, to which its variables do not apply."""


class FilterCommand:
    """The `arguments` of a `--pipe-through` command, and its outputs so far, which the renders of one run share."""

    def __init__(self, arguments: list[str]) -> None:
        self.arguments = arguments
        self.outputs_by_input: dict[str, bytes] = {}


class RawConfig:
    """A kustomization's unvalidated fields and their origin."""

    def __init__(
        self,
        fields: Map,
        origin: Origin,
        directory: Directory | None = None,
        flux: FluxContext | None = None,
        is_discovered: bool = False,
        schema: ObjectSchema | None = None,
        edit: RawConfig | None = None,
        command: FilterCommand | None = None,
    ) -> None:
        self.fields = fields
        self.origin = origin
        self.directory = directory or Directory.from_memory()
        self.flux = flux
        self.is_discovered = is_discovered
        """Whether this is a kustomization file in the current directory that the user did not specify."""
        self.schema = schema or (flux_fields.SOURCE_KUSTOMIZATION if self.directory.is_flux_source else KUSTOMIZATION)
        self.edit = edit
        """The fields that a Flux Kustomization appends to this config."""
        self.command = command
        """The program that runs in place of a build. Only an option sets it, never a file."""

    @property
    def dialect(self) -> Dialect:
        """The dialect of a build that has this config as its root."""
        return Dialect.FLUX if self.flux else Dialect.NATIVE

    def with_directory(self, directory: Directory) -> RawConfig:
        return RawConfig(
            self.fields, self.origin, directory, self.flux, self.is_discovered, self.schema, self.edit, self.command
        )


def create_raw_config(
    documents: list[Node], source: str, directory: Directory | None, is_discovered: bool = False
) -> RawConfig:
    """Return the config in `documents`, read from `source`. Raise unless they are exactly one kustomization."""
    if not documents:
        raise ConfigError(f"{source} is empty; to change nothing on purpose, write `patches: []`").set_location(source)
    if len(documents) > 1:
        raise ConfigError(
            f"{source} contains {len(documents)} YAML documents; a kustomization must have exactly one"
        ).set_location(source)
    (fields,) = documents
    kind = tree.get_text(fields, "kind")
    if not isinstance(fields, dict) or (kind not in ("", "Kustomization", "Component") and "metadata" in fields):
        description = f"a {kind}" if kind else tree.describe_type(fields)
        raise ConfigError(
            f"{source} is {description}, not a kustomization; -f names a config, and a patch goes with --patch"
        ).set_location(source)
    api_version = "kustomize.config.k8s.io/" + ("v1alpha1" if kind == "Component" else "v1beta1")
    if tree.get_text(fields, "apiVersion") not in ("", api_version):
        raise ConfigError(f"{source}: apiVersion must be {api_version}, or omitted").set_location(source)
    return RawConfig(
        fields,
        Origin(source, is_remote=bool(directory and directory.policy.is_remote)),
        directory,
        is_discovered=is_discovered,
    )


def read_raw_config(directory: Directory, allow_postrender_name: bool = False) -> RawConfig:
    """Read the kustomization file in `directory`. With `allow_postrender_name`, fall back to postrender.yaml."""
    name = directory.find_kustomization_name() or (
        POSTRENDER_CONFIG_NAME if allow_postrender_name and directory.is_file(POSTRENDER_CONFIG_NAME) else None
    )
    if name is None:
        raise ConfigError(
            f"{directory.display_path or '.'} contains no {KUSTOMIZATION_NAMES[0]}{directory.policy.missing_file_hint}"
        )
    source = directory.format_path(name)
    return create_raw_config(parse_file(directory.read_text(name), source, records_lines=True), source, directory)
