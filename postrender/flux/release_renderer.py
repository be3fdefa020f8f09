"""Rendering a HelmRelease as Flux would deploy it: Helm's output through the release's post-renderers."""

from collections.abc import Callable, Sequence
from functools import cache

from postrender.comparison.differences import compute_fingerprint
from postrender.config.flux_objects import create_owner_config, create_release_configs
from postrender.config.settings import Settings
from postrender.core.errors import CommandError, PostrenderError
from postrender.engine import pipeline
from postrender.flux.chart_keys import read_chart_words
from postrender.flux.chart_resolver import ChartResolver
from postrender.flux.helm_release import HelmRelease
from postrender.flux.repository import FluxRepository
from postrender.helm.client import Helm, get_capability_flags
from postrender.helm.crds import split_crds
from postrender.helm.secret_integers import add_integer_conversion
from postrender.helm.values.layers import Values, format_for_helm
from postrender.kustomize.match_tracker import FluxMatches
from postrender.manifest import stream
from postrender.manifest.canary_redaction import redact_error, replace_secret_values
from postrender.manifest.resource import Resource
from postrender.release.hooks import is_test_hook
from postrender.yamltree import tree


class ReleaseRenderer:
    def __init__(self, helm: Helm, repository: FluxRepository, charts: ChartResolver) -> None:
        self.helm = helm
        self.charts = charts
        self._repository = repository
        self.api_versions = repository.collect_api_versions()
        """The API versions that charts see, besides Helm's defaults."""
        self._read_chart_words = cache(read_chart_words)
        settings = repository.options.settings
        self._settings = Settings(
            objects=repository.objects,
            allow_unmatched=settings.allow_unmatched,
            no_validate=settings.no_validate,
            defers_validation=settings.defers_validation,
            kube_version=settings.kube_version,
        )

    def get_values(self, release: HelmRelease, use_canaries: bool = False) -> Values:
        repository = self._repository
        values = release.compose_values(
            repository.objects, use_canaries, repository.options.stand_ins, self.get_public_key_predicate(release)
        )
        if use_canaries:
            # Variables from Secrets were substituted before the release was read.
            values = replace_secret_values(values, repository.secrets)
        return values

    def get_public_key_predicate(self, release: HelmRelease) -> Callable[[str], bool]:
        """Return a predicate for the mapping keys that the chart of `release` mentions, which are public."""
        get_words = cache(lambda: self._read_chart_words(self.charts.get_chart_path(release)))
        return lambda key: key in get_words()

    def post_render(
        self, release: HelmRelease, manifests: stream.Stream, warns_unmatched: bool = True
    ) -> pipeline.BuildResult:
        settings = self._settings if warns_unmatched else self._settings.replace(allow_unmatched=True)
        return pipeline.render_stream(manifests, create_release_configs(release.root, release.origin), settings)

    def label_crds(self, release: HelmRelease, resources: list[Resource]) -> list[Resource]:
        """Add the origin labels of `release` to `resources`, the objects from crds/, which are not post-rendered."""
        config = create_owner_config(release.root, release.origin)
        return pipeline.render_stream(stream.Stream(resources), [config], self._settings).resources

    def get_input_fingerprint(self, release: HelmRelease) -> object:
        """Return a value that is equal for two releases with the same inputs to their render."""
        fields = [release.spec.get(key) for key in ("postRenderers", "postRenderStrategy", "commonMetadata", "test")]
        spec_fingerprint = compute_fingerprint([self.get_values(release), *fields])
        return (
            release.release_name,
            release.target_namespace,
            get_helm_flags(release),
            spec_fingerprint,
            self.charts.get_chart_identity(release),
        )

    def render_release(self, release: HelmRelease, flags: Sequence[str]) -> tuple[list[Resource], FluxMatches]:
        """Render `release` with Helm's `flags`. After a failure, render canary values to redact the error."""
        values, chart = self.get_values(release), self.charts.get_chart_path(release)
        try:
            return self.render_with_values(release, values, chart, flags)
        except PostrenderError as error:
            if (canary_values := self.get_values(release, use_canaries=True)) == values:
                raise
            message, canary_message = str(error), None
        try:
            self.render_with_values(release, canary_values, chart, flags)
        except PostrenderError as error:
            canary_message = str(error)
        raise CommandError(redact_error(message, canary_message))

    def render_with_values(
        self, release: HelmRelease, values: Values, chart: str, flags: Sequence[str]
    ) -> tuple[list[Resource], FluxMatches]:
        values_text, integer_flags = format_for_helm(values)
        arguments = (
            f"--namespace={release.target_namespace}",
            "--values=-",
            *integer_flags,
            *flags,
            *get_capability_flags("", sorted(self.api_versions)),
            *get_helm_flags(release),
        )
        crd_flags = () if "--skip-crds" in arguments else ("--include-crds",)
        with add_integer_conversion(chart, values) as chart_path:
            output = self.helm.run(
                "template", *arguments, *crd_flags, "--", release.release_name, chart_path, stdin=values_text
            )
        crds, resources = split_crds(stream.parse_stream(output, "helm-output.yaml").resources)
        crds = self.label_crds(release, crds)
        result = self.post_render(release, stream.Stream(resources), warns_unmatched=False)
        resources = result.resources
        if tree.get(release.spec, "test", "enable") is not True:
            resources = [resource for resource in resources if not is_test_hook(resource)]
        return crds + resources, result.context.matches.flux_matches


def get_helm_flags(release: HelmRelease, action: str = "install") -> tuple[str, ...]:
    """Return Helm's flags for the fields of `spec.install` or `spec.upgrade`, by `action`, that change the objects."""
    settings = tree.get_map(release.spec, action)
    flags = {
        # helm-controller's internal/action/install.go does not read the deprecated `skipCRDs`.
        "--skip-crds": settings.get("crds") == "Skip",
        "--no-hooks": settings.get("disableHooks") is True,
        "--skip-schema-validation": settings.get("disableSchemaValidation") is True,
    }
    return tuple(flag for flag, is_enabled in flags.items() if is_enabled)
