"""Loading a tree of kustomizations. All blocking calls to git or a cluster happen here, before the build."""

import os

from postrender.config.dialect import Dialect
from postrender.config.input_mount import InputMount
from postrender.config.plan import BuildPlan, Kustomization, ListedFile
from postrender.config.raw_config import RawConfig, read_raw_config
from postrender.config.reader import ConfigReader
from postrender.config.schema import get_line, is_path, validate_node
from postrender.core import limits
from postrender.core.errors import ConfigError, LimitError, PostrenderError, format_suggestion
from postrender.vfs.directory import Directory
from postrender.yamltree import tree
from postrender.yamltree.emit import emit_yaml
lazy from postrender.config import custom_kinds
lazy from postrender.config.flux_variables import create_flux_substitution
lazy from postrender.config.generated_kustomization import generate_entries
lazy from postrender.config.reader import ParseCache
lazy from postrender.config.remote import RemoteFetcher, create_origin_path
lazy from postrender.config.settings import Settings
lazy from postrender.config.substitution import Substitution
lazy from postrender.core.origin import Origin
lazy from postrender.manifest.origin_path import OriginPath
lazy from postrender.manifest.secrets import SecretValues
lazy from postrender.variables.text_substitution import TextSubstitution
lazy from postrender.yamltree.types import Map, Node

_PLUGIN_FIELDS = ("generators", "transformers")
_VARIABLE_FIELDS = frozenset(("substitute", "substituteFrom", "streamVariables"))


class ConfigLoader:
    """The loader of one run's configs. `close` removes the clones of their remote bases."""

    def __init__(
        self, settings: Settings, secrets: SecretValues, growth: limits.GrowthBudget, cache: ParseCache
    ) -> None:
        self._settings = settings
        self._secrets = secrets
        self.decryptor = settings.decryptor and settings.decryptor.bind_secrets(secrets)
        self._growth = growth
        self._cache = cache
        self._remote_fetcher: RemoteFetcher | None = None
        self._ancestors: list[RawConfig] = []
        self._namespaces = [""]
        self._kustomization_count = 0
        self._openapi_tables: list[Map] = []
        self._substitutions: list[Substitution] = []
        self._local_files: list[ListedFile] = []
        self._has_flux_variables = False
        self._is_flux_repository = False
        self.input_paths: set[str] | None = None
        """If not None, the set that collects the real path of each file that the build reads."""

    def close(self) -> None:
        if self._remote_fetcher:
            self._remote_fetcher.close()

    @property
    def has_substitution_config(self) -> bool:
        """Whether the user declared a variable or disabled substitution."""
        are_configured = (item.values is not None or item.selected_names is not None for item in self._substitutions)
        return self._settings.no_substitute or self._has_flux_variables or any(are_configured)

    def load_location(self, location: str) -> list[BuildPlan]:
        """Return the plan for the kustomization in the directory, or at the git URL, `location`."""
        restricted = self._settings.is_restricted
        working_directory = Directory.from_disk("", restricted)
        target = (
            self._fetch_remote(location, working_directory) if _is_remote_entry(location, working_directory) else None
        )
        if target is None and os.path.isdir(location):
            target = Directory.from_disk(location, restricted)
        if not isinstance(target, Directory):
            raise ConfigError(
                f"{target[0] if target else location} is not a directory; name the kustomization's directory"
            )
        return self.load_config(self._read_cached_config(target))

    def load_config(self, config: RawConfig) -> list[BuildPlan]:
        self._is_flux_repository = config.flux is not None
        root = self._load_kustomization(config, None, _create_root_origin_path(config))
        return [BuildPlan(root, generated_entries=self._generate_option_entries(root))]

    def load_for_stream(self, configs: list[RawConfig]) -> list[BuildPlan]:
        """Return a plan for each of `configs`, which run on the input stream in order."""
        plans = []
        substituted_names: frozenset[str] = frozenset()
        for position, config in enumerate(configs, 1):
            self._local_files = []
            config, post_build = self._resolve_flux_variables(config) if config.flux else (config, None)
            mount = InputMount(config.directory)
            root = self._load_kustomization(
                config.with_directory(mount.directory), None, _create_root_origin_path(config)
            )
            files = self._find_input_files(config.directory)
            if not files:
                root = self._prepend_input(root)
                files = [item for item in root.children["resources"][:1] if isinstance(item, ListedFile)]
            mount.path, mount.substituted_names = files[0].reader.get_mount_path(files[0].name), substituted_names
            plans.append(
                BuildPlan(root, mount, self._generate_option_entries(root) if position == len(configs) else None)
            )
            plans[-1].post_build = post_build
            substituted_names = substituted_names.union(
                *(file.reader.substitution.stream_names for file in files if file.reader.substitution)
            )
        declared_names = {name for item in self._substitutions for name in item.values or ()}
        for name in sorted(
            {name for item in self._substitutions for name in item.selected_names or ()} - declared_names
        ):
            raise ConfigError(
                f"{name} is to be replaced in the input, but is not declared{format_suggestion(name, declared_names)}; "
                "declare it, or take it out of `streamVariables` or --stream-var"
            )
        return plans

    def _resolve_flux_variables(self, config: RawConfig) -> tuple[RawConfig, TextSubstitution | None]:
        """Return `config` and the substitution to run on its output, if any.

        The variables of a HelmRelease apply to its own fields. Those of a Kustomization apply to its output.
        """
        assert config.flux is not None
        if config.flux.is_edit or not (config.flux.post_build or self._settings.variables):
            return config, None
        variables = create_flux_substitution(config, self._settings, self._secrets, self._growth)
        self._has_flux_variables |= variables is not None
        if config.flux.post_build is not None or variables is None:
            return config, None if self._settings.no_substitute else variables
        try:
            return RawConfig(
                variables.apply(config.fields), config.origin, flux=config.flux, schema=config.schema
            ), None
        except PostrenderError as error:
            raise error.add_context(config.origin) from None

    def _generate_option_entries(self, root: Kustomization) -> Map:
        """Return the entries that --patch, --image and --mirror add to `root`, by field."""
        if not self._settings.adds_entries:
            return {}
        substitution = root.reader.substitution
        if (flux := root.config.flux) and flux.post_build is None:
            substitution = self._create_substitution(RawConfig({}, root.config.origin), None)
        return generate_entries(self._settings, root, substitution)

    def _prepend_input(self, root: Kustomization) -> Kustomization:
        """Insert the input stream before the resources of `root`, and return `root`."""
        config, name = root.config, self._settings.stdin_as
        if config.is_discovered and root.adds_resources():
            raise ConfigError(
                f"{config.origin} is in this directory, and lists resources but not {name}, so it may not be meant for "
                "this input. Pass `-f .` to use it and add its resources, --stdin-as NAME if one of them stands for "
                "the input, or -f with another config"
            ).set_location(config.origin)
        root.children = {
            **root.children,
            "resources": [ListedFile(name, root.reader, config.origin), *root.children["resources"]],
        }
        return root

    def _find_input_files(self, root: Directory) -> list[ListedFile]:
        """Return the listed files that stdin replaces.

        The --stdin-as name is resolved against `root`, then against the working directory, then as a path suffix.
        """
        name = os.path.normpath(self._settings.stdin_as)
        files_by_path: dict[str, list[ListedFile]] = {}
        for file in self._local_files:
            path = file.reader.get_mount_path(file.name)
            files_by_path.setdefault(path, []).append(file)
        for base_path in (root.path, ".") if files_by_path else ():
            if (path := os.path.abspath(os.path.join(base_path, name))) in files_by_path:
                return files_by_path[path]
        suffix_matches = [files for path, files in files_by_path.items() if path.endswith(os.sep + name)]
        if len(suffix_matches) > 1:
            candidates = " and ".join(files[0].reader.directory.format_path(files[0].name) for files in suffix_matches)
            raise ConfigError(f"stdin could be any of {candidates}; give its path with --stdin-as")
        return suffix_matches[0] if suffix_matches else []

    def _load_kustomization(
        self, config: RawConfig, parent: Substitution | None, origin_path: OriginPath | None
    ) -> Kustomization:
        """Validate `config` and load its children recursively. `parent` is the substitution of its overlay."""
        self._kustomization_count += 1
        if len(self._ancestors) > limits.MAX_OVERLAY_DEPTH or self._kustomization_count > limits.MAX_KUSTOMIZATIONS:
            raise LimitError(
                f"{config.origin}: past the limit of {limits.MAX_OVERLAY_DEPTH} levels of overlays "
                f"or {limits.MAX_KUSTOMIZATIONS:,} kustomizations"
            ).set_location(config.origin)
        if self._is_flux_repository and "preserve" in config.fields:
            raise ConfigError(
                "Flux has no `preserve`, so it would replace the live values; "
                "remove the field, and give the chart fixed values, for example with `valuesFrom`"
            ).add_context(config.origin.create_child(get_line(config.fields, "preserve"), "preserve"))
        root_config = (self._ancestors or [config])[0]
        reader = ConfigReader(
            config.directory,
            self._create_substitution(config, parent),
            self._cache,
            root_config.dialect,
            self.input_paths,
            None if root_config.flux and not root_config.flux.has_decryption else self.decryptor,
        )
        raw_fields = reader.substitution.substitute_fields(config) if reader.substitution else config.fields
        fields = validate_node(raw_fields, config.schema, config.origin)
        for field in ("allowedRegistries", "imageLock"):
            if field in config.schema.fields and field in raw_fields and not raw_fields[field]:
                origin = config.origin.create_child(get_line(raw_fields, field), field)
                raise ConfigError(
                    f"{origin} is empty, which would switch it off; set a value, or remove the field"
                ).set_location(origin)
        if not (config.flux and config.flux.is_edit):
            reader.record_input(os.path.basename(config.origin.file))
        configurations = self._load_custom_kinds(config, fields, reader)
        children: dict[str, list[ListedFile | Kustomization]] = {"resources": []}
        self._ancestors.append(config)
        self._namespaces.append(fields.get("namespace") or self._namespaces[-1])
        for field in ("resources", "bases", "generators", "transformers", "components"):
            if not (entries := fields.get(field)):
                continue
            origin = config.origin.create_child(get_line(fields, field), field)
            # kustomize runs inline plugin configs before those in files.
            for entry in sorted(entries, key=is_path) if field in _PLUGIN_FIELDS else entries:
                try:
                    target = self._resolve_entry(entry, field, reader, origin)
                except PostrenderError as error:
                    raise error.add_context(origin) from None
                if isinstance(target, ListedFile):
                    target.origin_path = origin_path and origin_path.append_entry(
                        entry if is_path(entry) else os.path.basename(origin.file)
                    )
                    child: ListedFile | Kustomization = target
                else:
                    child = self._load_kustomization(
                        target,
                        reader.substitution,
                        origin_path and _extend_origin_path(origin_path, entry, config.directory),
                    )
                children.setdefault("resources" if field == "bases" else field, []).append(child)
        kustomization = Kustomization(config, fields, reader, children, configurations, self._openapi_tables)
        kustomization.origin_path = origin_path and origin_path.append_entry(os.path.basename(config.origin.file))
        kustomization.edit = self._load_kustomization(config.edit, None, origin_path) if config.edit else None
        kustomization.chart_namespace, kustomization.inflate = self._namespaces.pop(), self._settings.inflate
        self._ancestors.pop()
        return kustomization

    def _create_substitution(self, config: RawConfig, parent: Substitution | None) -> Substitution | None:
        """Return the substitution for `config`, or None if no variable applies to `config`."""
        settings = self._settings
        has_inherited_variables = parent or settings.variables is not None or settings.stream_variables is not None
        if "substitute" not in config.schema.fields or (
            not has_inherited_variables and _VARIABLE_FIELDS.isdisjoint(config.fields)
        ):
            return None
        self._substitutions.append(Substitution(config, parent, settings, self._secrets, self._growth))
        return self._substitutions[-1]

    def _load_custom_kinds(self, config: RawConfig, fields: Map, reader: ConfigReader) -> list[Map]:
        """Register the OpenAPI document of `config`, and return its field spec tables."""
        if "openapi" not in fields and "configurations" not in fields:
            return []
        field = "openapi"
        try:
            if name := fields.get(field, {}).get("path"):
                self._openapi_tables.append(custom_kinds.load_openapi_table(name, reader))
            field = "configurations"
            return custom_kinds.load_configurations(fields.get(field, ()), reader)
        except PostrenderError as error:
            raise error.add_context(config.origin.create_child(get_line(fields, field), field)) from None

    def _resolve_entry(self, entry: Node, field: str, reader: ConfigReader, origin: Origin) -> ListedFile | RawConfig:
        """Return the file or the child config that `entry`, an item of `field`, refers to."""
        directory = reader.directory
        if field in _PLUGIN_FIELDS and not is_path(entry):
            return ListedFile(
                str(origin), reader, origin, emit_yaml(entry) if isinstance(entry, dict) else tree.get_text(entry)
            )
        if isinstance(entry, dict) and reader.dialect is Dialect.NATIVE:
            return ListedFile(str(origin.create_child(get_line(entry))), reader, origin, emit_yaml(entry))
        if isinstance(entry, tree.COLLECTIONS):
            raise ConfigError(f"an item must be a path or a URL, not {tree.describe_type(entry)}")
        entry = tree.get_text(entry)
        if _is_remote_entry(entry, directory):
            remote_target = self._fetch_remote(entry, directory)
            if not isinstance(remote_target, tuple):
                return self._read_child_config(remote_target, field)
            file = ListedFile(remote_target[0], reader, origin, remote_target[1])
        elif directory.is_directory(entry):
            return self._read_child_config(directory.open_subdirectory(entry), field)
        else:
            file = ListedFile(entry, reader, origin)
            if field in ("resources", "bases") and not directory.policy.is_remote:
                self._local_files.append(file)
                reader.record_input(entry)
        if field == "components":
            raise ConfigError(f"{file.name} is not a directory")
        return file

    def _fetch_remote(self, url: str, referrer: Directory) -> Directory | tuple[str, str]:
        if self._remote_fetcher is None:
            self._remote_fetcher = RemoteFetcher()
        return self._remote_fetcher.fetch(url, referrer)

    def _read_cached_config(self, directory: Directory, allow_postrender_name: bool = False) -> RawConfig:
        key = (directory.get_cache_key(""), allow_postrender_name)
        if key not in self._cache:
            self._cache[key] = read_raw_config(directory, allow_postrender_name)
        config: RawConfig = self._cache[key]
        return config

    def _read_child_config(self, directory: Directory, field: str) -> RawConfig:
        """Return the child config in `directory`. Raise on a cycle, or if its kind does not suit `field`."""
        config = self._read_cached_config(
            directory, field == "components" and self._ancestors[0].dialect is Dialect.NATIVE
        )
        name = os.path.basename(config.origin.file)
        if any(
            ancestor.directory.path == directory.path and os.path.basename(ancestor.origin.file) == name
            for ancestor in self._ancestors
        ):
            chain = " -> ".join(item.origin.file for item in (*self._ancestors, config))
            raise ConfigError(f"kustomizations list each other in a cycle: {chain}")
        if (config.fields.get("kind") == "Component") != (field == "components"):
            rule = "must have `kind: Component`" if field == "components" else "is a Component: list it in `components`"
            raise ConfigError(f"{config.origin} {rule}").set_location(config.origin)
        return config


def _is_remote_entry(entry: str, directory: Directory) -> bool:
    if "://" in entry:
        return True
    first_segment = entry.partition("/")[0]
    has_host = first_segment.lower().startswith(("github.com", "git::")) or (
        "@" in first_segment and (":" in first_segment or "/" in entry)
    )
    return has_host and not directory.exists(entry)


def _extend_origin_path(origin_path: OriginPath, entry: str, directory: Directory) -> OriginPath:
    if not _is_remote_entry(entry, directory):
        return origin_path.append_entry(entry)
    return create_origin_path(entry)


def _create_root_origin_path(config: RawConfig) -> OriginPath | None:
    """Return the origin path of the root `config`, or None if the build records no origins."""
    if not config.fields.get("buildMetadata"):
        return None
    return OriginPath()
