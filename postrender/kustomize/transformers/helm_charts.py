"""`helmCharts`: resources rendered by `helm template`."""

from functools import partial

from postrender.concurrency.build_lock import run_without_build_lock
from postrender.config.dialect import Dialect
from postrender.config.resource_files import copy_resources, read_resources
from postrender.core.errors import ConfigError
lazy from postrender.config.plan import Entry, Kustomization
lazy from postrender.core.origin import Origin
lazy from postrender.kustomize.build_context import BuildContext
lazy from postrender.kustomize.resource_set import ResourceSet
lazy from postrender.manifest.origin_path import OriginPath
lazy from postrender.yamltree.types import Map

KIND = "HelmChartInflationGenerator"


def create_steps(field: str, entries: list[Entry]) -> list[HelmChartStep]:
    owner = entries[0].owner
    helm_globals, origin_path = (
        owner.fields.get("helmGlobals", {}),
        owner.origin_path and owner.origin_path.add_generator(KIND),
    )
    charts = [
        {**helm_globals, **entry.value, "namespace": entry.value.get("namespace") or owner.chart_namespace}
        for entry in entries
    ]
    return [
        HelmChartStep(entry.origin, owner, chart, origin_path) for entry, chart in zip(entries, charts, strict=True)
    ]


class HelmChartStep:
    def __init__(self, origin: Origin, owner: Kustomization, chart: Map, origin_path: OriginPath | None) -> None:
        self.origin = origin
        self._owner = owner
        self._chart = chart
        self._origin_path = origin_path

    def apply(self, resources: ResourceSet, context: BuildContext) -> None:
        reader = self._owner.reader
        if reader.dialect is Dialect.FLUX or reader.directory.policy.is_isolated:
            raise ConfigError("this config may not run helm; use a HelmRelease, or a kustomization on disk")
        if self._owner.inflate is None:
            raise ConfigError("a chart is rendered only with --enable-helm, as that runs helm and may download it")
        text = run_without_build_lock(partial(self._owner.inflate, self._chart, reader))
        context.edits.chart_values.append((self.origin, self._read_values()))
        context.growth.charge(len(text))
        chart_resources = copy_resources(read_resources(text, f"the chart {self._chart['name']}"), self.origin)
        for resource in chart_resources:
            resource.origin_path, resource.is_inflated = self._origin_path, True
        resources.add(chart_resources)
        resources.validate_unique_ids()

    def _read_values(self) -> Map:
        """Return the values that the entry passed to Helm, by source."""
        reader, inline_values = self._owner.reader, self._chart.get("valuesInline")
        is_replaced = inline_values and self._chart.get("valuesMerge") == "replace"
        names = [None if is_replaced else self._chart.get("valuesFile"), *self._chart.get("additionalValuesFiles", ())]
        values_by_file = {reader.format_path(name): reader.read_documents(name) for name in names if name}
        return {"valuesInline": inline_values, **values_by_file}
