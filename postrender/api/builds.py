"""`render` and `build`, and the arguments that the rest of the API shares with them."""

import os
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import PurePosixPath
from typing import Any, Unpack

from postrender.api.settings_builder import build_settings
from postrender.api.warning_options import WarningOptions, accept_warning_options
from postrender.config import discovery
from postrender.config.pipe_through import PipeThrough
from postrender.config.raw_config import RawConfig
from postrender.config.settings import Settings
from postrender.core import limits
from postrender.core.errors import UsageError
from postrender.core.file_io import decode_text, validate_size
from postrender.engine import pipeline
from postrender.engine.batch import build_locations
from postrender.manifest import stream
from postrender.manifest.files import read_render
from postrender.manifest.resource import Resource
from postrender.tools.cluster_target import Cluster
from postrender.vfs.directory import Directory
from postrender.vfs.filesystem import FILE
from postrender.vfs.memory import MemoryFileSystem
from postrender.yamltree import tree
lazy from postrender.config.decryption import Decryptor

# These are otherwise imported lazily, outside the build lock. A child forked during an import would deadlock on it.
for _module in (
    "difflib",
    "postrender.tools.connections",
    "postrender.config.flux_objects",
    "postrender.config.flux_variables",
    "postrender.config.substitution",
    "postrender.config.remote",
    "postrender.config.generated_kustomization",
    "postrender.config.custom_kinds",
    "postrender.patch.openapi",
):
    import_module(_module)

type StrPath = str | os.PathLike[str]
type SingleConfig = StrPath | Mapping[str, Any] | PipeThrough
type ConfigLike = SingleConfig | Sequence[SingleConfig]
type ConfigFiles = Mapping[str, str | bytes]


class Options(WarningOptions, total=False):
    """The keyword options of a build. Each is the command-line option of the same name."""

    patches: Sequence[StrPath]
    images: Sequence[str]
    mirrors: Sequence[str]
    variables: Mapping[str, str | int | float | bool]
    substitute_all: bool
    stream_variables: Sequence[str]
    no_substitute: bool
    objects: Sequence[StrPath]
    stdin_as: str
    load_restrictor: str
    allow_unmatched: bool
    allow_empty: bool
    allow_unset: bool
    no_validate: bool
    kube_version: str
    enable_helm: bool
    decrypt: bool


@accept_warning_options
def render(
    manifests: str | bytes,
    config: ConfigLike | None = None,
    *,
    files: ConfigFiles | None = None,
    **options: Unpack[Options],
) -> str:
    """Apply `config` to the YAML stream `manifests`, and return the result. Thread-safe.

    `config` is a file or directory, a mapping, YAML text of more than one line, or a list of these, which run in order.
    An item may also be a `PipeThrough`.
    A config passed as data can read only `files`, a mapping of relative paths to contents.
    """
    settings = create_settings(options)
    if config is None and not settings.requests_changes:
        raise UsageError("nothing to do: give a config")
    input_stream = parse_manifests(manifests, settings.stdin_as)
    if config is None:
        settings.raise_if_variables_unused(input_stream.resources)
    return pipeline.render_stream(
        input_stream, load_config_argument(config, settings, files), settings.replace(operation="filter")
    ).to_yaml()


@accept_warning_options
def build(location: StrPath, *other_locations: StrPath, **options: Unpack[Options]) -> str:
    """Build the kustomization in each directory or at each git URL, as `kustomize build` does."""
    return build_locations([os.fspath(item) for item in (location, *other_locations)], create_settings(options))


def parse_manifests(manifests: str | bytes, source: str) -> stream.Stream:
    if not isinstance(manifests, (str, bytes)):
        raise UsageError(f"manifests must be YAML text, not a {type(manifests).__name__}")
    return stream.parse_stream(manifests, source)


def read_render_argument(render: bytes | StrPath, source: str) -> list[Resource]:
    """Return the objects in `render`: a file, a directory, or YAML as bytes or as a string with a newline."""
    if isinstance(render, bytes) or (isinstance(render, str) and (not render or "\n" in render)):
        return parse_manifests(render, source).resources
    return read_render(os.fspath(render))


def create_settings(options: Options, cluster: Cluster | None = None) -> Settings:
    """Return the `Settings` for the keyword arguments `options`. `substituteFrom` may read from `cluster`."""
    for name in options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {name!r}")
    arguments: dict[str, Any] = dict(options)
    for name in ("patches", "images", "mirrors", "objects"):
        items = arguments.get(name, ())
        arguments[name] = [os.fspath(item) for item in ([items] if isinstance(items, (str, os.PathLike)) else items)]
    variables = tree.from_python(options.get("variables", {}))
    if any(isinstance(value, tree.COLLECTIONS) for value in variables.values()):
        raise UsageError("a variable's value must be a string, a number or a boolean")
    arguments["variables"] = {name: str(tree.get_text(value)) for name, value in variables.items()} or None
    if isinstance(arguments.get("stream_variables"), str):
        arguments["stream_variables"] = [arguments["stream_variables"]]
    arguments["decryptor"] = Decryptor() if arguments.pop("decrypt", False) else None
    return build_settings(cluster=cluster, **arguments)


def load_config_argument(
    config: ConfigLike | None, settings: Settings, files: ConfigFiles | None = None
) -> list[RawConfig]:
    """Return the configs that `config` specifies. Those passed as data can read only `files`."""
    hint = ": this config sees no files on disk and no network; pass the content in `files`"
    directory = Directory.from_memory(_mount_files(files or {}), settings.is_restricted, hint)
    configs = _parse_configs(config, settings, directory)
    if files and not any(item.directory is directory for item in configs):
        raise UsageError("`files` is for a kustomization that is passed as a mapping or as text, and `config` has none")
    return configs


def _parse_configs(config: ConfigLike | None, settings: Settings, directory: Directory) -> list[RawConfig]:
    if isinstance(config, str) and "\n" in config:
        return discovery.parse_config_text(decode_text(config, "config"), directory)
    if isinstance(config, (str, os.PathLike)):
        return discovery.load_configs_at(os.fspath(config), settings.is_restricted)
    if isinstance(config, PipeThrough):
        return [config.create_config()]
    if config is None:
        return []
    if isinstance(config, Sequence) and not all(isinstance(item, Mapping) and "kustomize" in item for item in config):
        return [raw_config for item in config for raw_config in _parse_configs(item, settings, directory)]
    try:
        return discovery.parse_config_data(config, directory)
    except RecursionError:
        raise limits.create_nesting_error() from None


def _mount_files(files: ConfigFiles) -> MemoryFileSystem:
    """Return an in-memory filesystem with `files`, after validating their paths and contents."""
    if not isinstance(files, Mapping):
        raise UsageError(f"`files` must be a mapping of paths to contents, not a {type(files).__name__}")
    filesystem = MemoryFileSystem()
    for name, content in files.items():
        path = os.path.normpath(name) if isinstance(name, (str, os.PathLike)) else ""
        if path.partition("/")[0] in ("", ".", ".."):
            raise UsageError(f"`files` has the key {name!r}; expected a file's path under the config's directory")
        if not isinstance(content, (str, bytes)):
            raise UsageError(f"files[{name!r}] must be str or bytes, not {type(content).__name__}")
        parent_types = {filesystem.get_type(str(parent)) for parent in PurePosixPath("/", path).parents}
        if filesystem.get_type(f"/{path}") or FILE in parent_types:
            raise UsageError(f"`files` has the path {path} twice, or both as a file and as a directory")
        validate_size(content, path)
        filesystem.mount_file(
            f"/{path}", content.encode(errors="surrogatepass") if isinstance(content, str) else content
        )
    return filesystem
