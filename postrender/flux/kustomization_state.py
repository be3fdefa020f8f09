"""The objects of one Kustomization, in two cached stages: the build, then substitution and labels (post-build)."""

from contextlib import suppress

from postrender.config.flux_objects import KUSTOMIZE_GROUP
from postrender.config.variable_sources import collect_flux_variables, read_object_variables
from postrender.core.error_text import locate_text
from postrender.core.errors import InputError, PostrenderError
from postrender.core.origin import Origin
from postrender.flux.build_cache import BUILD_CACHE_KEY
from postrender.flux.build_output import BuildOutput
from postrender.flux.kustomization import FluxKustomization, MissingPathError
from postrender.flux.kustomization_builder import BuildRequest
from postrender.flux.not_followed import NotFollowedError, raise_if_stand_in
from postrender.flux.object_index import FluxObjectIndex
from postrender.flux.reconcile_context import ReconcileContext
from postrender.flux.unavailable_values import UnavailableValues, is_encrypted_resource
from postrender.kustomize import flux_dialect
from postrender.kustomize.match_tracker import FluxMatches
from postrender.manifest.resource import Resource
from postrender.sources.source import Source
from postrender.variables.text_substitution import UnavailableValue
from postrender.variables.tree_substitution import SecretString
from postrender.vfs.file_tree import FileTree
from postrender.yamltree.types import Map
lazy from postrender.variables.placeholders import find_placeholders


class KustomizationState:
    def __init__(self, resource: Resource, parent: KustomizationState | None, context: ReconcileContext) -> None:
        self.resource = resource
        self.kustomization = FluxKustomization(resource, context.namespace)
        self.name = str(self.kustomization)
        self.parent = parent
        self._context = context
        self._files: FileTree | None = None
        self._substitution_inputs: object = None
        self._has_post_build_result = False
        self._build_output: BuildOutput | None = None
        self._build_error: PostrenderError | None = None
        self._post_build_error: PostrenderError | None = None
        self.input_paths: set[str] = set()
        self.matches = FluxMatches()
        self.built_resources: list[Resource] = []
        """The objects before the post-build stage."""
        self.resources: list[Resource] = []
        self.has_variables = False
        self.warnings: list[str] = []
        self.error: PostrenderError | None = None

    def __str__(self) -> str:
        return self.name

    @property
    def dependencies(self) -> list[str]:
        return [*self.kustomization.dependencies, *([self.parent.name] if self.parent else [])]

    @property
    def is_followed(self) -> bool:
        return not isinstance(self.error, NotFollowedError)

    @property
    def is_for_other_cluster(self) -> bool:
        return "kubeConfig" in self.kustomization.spec or bool(self.parent and self.parent.is_for_other_cluster)

    def refresh(self, request: BuildRequest | None = None) -> bool:
        """Repeat each stage whose inputs changed in the object index. Return True if the objects changed.

        `request` is a result of `find_local_request` for the same index.
        """
        previous_resources = self.built_resources, self.resources
        try:
            self._run_stages(request or self._create_request(self._find_source()))
            self.error = None
        except PostrenderError as error:
            self.error, self.resources, self._has_post_build_result = error, [], False
        return previous_resources != (self.built_resources, self.resources)

    def find_local_request(self) -> BuildRequest | None:
        """Return the build that `refresh` would run, unless there is none or its source must be downloaded."""
        with suppress(PostrenderError):  # `refresh` reports it.
            source = self._find_source()
            if source.local_path or source.kind == "ExternalArtifact":
                return self._create_request(source)
        return None

    def _find_source(self) -> Source:
        kustomization = self.kustomization
        if kustomization.error:
            raise InputError(kustomization.error)
        return self._context.sources.find_source(kustomization.spec["sourceRef"], kustomization.namespace)

    def _create_request(self, source: Source) -> BuildRequest | None:
        """Return the request to build from `source`, or None if the last build had the same files."""
        sources = self._context.sources
        if (files := sources.get_files(source)) is self._files:
            return None
        return self._context.builder.create_request(self.kustomization, files, sources.get_access_policy(source))

    def _run_stages(self, request: BuildRequest | None) -> None:
        kustomization, sources = self.kustomization, self._context.sources
        if request:
            self._files, self._has_post_build_result, self._post_build_error = request.files, False, None
            self._run_build(request)
        if isinstance(self._build_error, MissingPathError):
            raise_if_stand_in(kustomization.spec.get("path", ""), "its `path`")
        if self._build_error:
            raise self._build_error
        unavailable_sources: list[UnavailableValues] = []
        values = self._collect_variables(sources.objects, unavailable_sources)
        inputs = values, [item.label for item in unavailable_sources], self._context.is_strict, self._context.mutator
        if inputs != self._substitution_inputs or not (self._has_post_build_result or self._post_build_error):
            self._substitution_inputs, self._post_build_error = inputs, None
            try:
                self.resources = self._get_post_build_resources(values, unavailable_sources)
                self._has_post_build_result = True
            except PostrenderError as error:
                self._post_build_error = error
        if self._post_build_error:
            raise self._post_build_error

    def _run_build(self, request: BuildRequest) -> None:
        self.input_paths, self.built_resources, self._build_error = set(), [], None
        try:
            output = self._build_output = self._context.builder.build(request, self.input_paths)
        except PostrenderError as error:
            self._build_error = error
            return
        self._context.secrets.update(output.secrets)
        self.matches = output.matches
        self.built_resources = [item for item in output.resources if item.id.group != "kustomize.config.k8s.io"]

    def _collect_variables(
        self, objects: FluxObjectIndex, unavailable_sources: list[UnavailableValues]
    ) -> dict[str, str] | None:
        """Return the `postBuild` variables, or None if Flux substitutes none. Append to `unavailable_sources`."""

        def read_variables(entry: Map) -> dict[str, str]:
            namespace = self.kustomization.namespace
            source = objects.find_unavailable_values(entry["kind"], entry["name"], namespace)
            if source := source or objects.find_absent_values(entry, namespace):
                unavailable_sources.append(source)
                return {key: self._create_unavailable_value(value, source) for key, value in source.data.items()}
            return read_object_variables(objects, namespace, entry)

        if (post_build := self.kustomization.spec.get("postBuild")) is None:
            return None
        values = collect_flux_variables(
            post_build, Origin(entry="spec.postBuild"), read_variables, dict(self._context.variables)
        )
        return {} if values is None and unavailable_sources else values

    def _create_unavailable_value(self, value: str, source: UnavailableValues) -> str:
        """Return `value`, a stand-in from `source`, as a string that warns or raises only when it is substituted."""
        result = UnavailableValue(value.replace("\n", ""))
        result.on_use = lambda: self.warnings.append(source.require_stand_ins(self._context.stand_ins))
        return result

    def _get_post_build_resources(
        self, values: dict[str, str] | None, unavailable_sources: list[UnavailableValues]
    ) -> list[Resource]:
        """Run the post-build stage, or reuse the other revision's result for the same build and variables."""
        context = self._context
        self.has_variables = values is not None
        unknown_keys_source = next((item for item in unavailable_sources if item.has_unknown_keys), None)
        # Substituting a Secret's value records its expansions for redaction, which each revision must do itself.
        if BUILD_CACHE_KEY not in context.cache or any(
            isinstance(value, SecretString) or context.secrets.has_value(value) for value in (values or {}).values()
        ):
            return self._run_post_build(values, unknown_keys_source)
        key = ("post-build", self._build_output)
        value_types = list(map(type, (values or {}).values()))
        inputs = values, value_types, unavailable_sources, context.is_strict, context.mutator
        cached_inputs, resources, warnings = context.cache.get(key, (None, [], []))
        if cached_inputs != inputs:
            resources = self._run_post_build(values, unknown_keys_source)
            context.cache[key] = inputs, resources, self.warnings.copy()
            return resources
        self.warnings = warnings.copy()
        return [item.copy_for_build() for item in resources]

    def _run_post_build(
        self, values: dict[str, str] | None, unknown_keys_source: UnavailableValues | None
    ) -> list[Resource]:
        """Return copies of the built objects, with `values` substituted and with the common metadata and labels."""
        kustomization, self.warnings = self.kustomization, []
        resources = [item.copy_for_build() for item in self.built_resources]
        for resource in resources:
            if not resource.root.get("apiVersion"):
                raise InputError(f"{resource.location}: {resource} has no apiVersion").set_location(
                    resource.origin, resource
                )
        if values is not None:
            unset_names: list[str] = []
            substitution = self._context.create_substitution(values, unknown_keys_source, self.warnings, unset_names)
            for resource in resources:
                flux_dialect.substitute_resource(
                    resource, substitution, kustomization.origin.create_child(0, "postBuild")
                )
                # The descriptions in Flux's own CRDs contain placeholders.
                if unset_names and resource.kind != "CustomResourceDefinition":
                    self.warnings.append(_format_unset_warning(resource, unset_names))
                for name in unset_names:
                    del substitution.values[name]
                unset_names.clear()
            if unknown_keys_source:
                self.warnings.append(
                    f"the keys of {unknown_keys_source.label} are unknown, so variables keep their defaults"
                )
        elif cli_variables := self._context.variables:
            names = {
                name
                for item in resources
                for _, name, is_text in find_placeholders(item.root, cli_variables)
                if not is_text
            }
            self.warnings += [
                f"Kustomization {self.name} has no `postBuild`, so Flux leaves ${{{name}}} in it"
                for name in sorted(names)
            ]
        if "decryption" not in kustomization.spec:
            encrypted_secrets = (
                item
                for item in resources
                if item.kind == "Secret" and "sops" in item.root and is_encrypted_resource(item)
            )
            self.warnings += [
                f"Kustomization {self.name} has no `decryption`, so Flux will refuse {item}"
                for item in encrypted_secrets
            ]
        owner_labels = flux_dialect.get_owner_labels(KUSTOMIZE_GROUP, kustomization.name, kustomization.namespace)
        flux_dialect.apply_common_metadata(
            resources, kustomization.spec.get("commonMetadata", {}), owner_labels, kustomization.origin
        )
        return resources


def _format_unset_warning(resource: Resource, names: list[str]) -> str:
    # In a Secret, the text that looks like a variable may be part of a password.
    subject = "variable" if resource.kind == "Secret" else " and ".join(f"${{{name}}}" for name in names)
    message = f"{resource.location}: {resource}: the installed Flux uses an empty string for the unset {subject}"
    return locate_text(message, resource.origin, resource)
