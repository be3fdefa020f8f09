"""The charts of a kustomization's `helmCharts`, fetched and cached as a HelmRelease's are."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import closing
from copy import copy
from dataclasses import dataclass
from pathlib import Path

from postrender.config.dialect import Dialect
from postrender.config.reader import ConfigReader
from postrender.config.yaml11_booleans import quote_yaml11_booleans
from postrender.core.errors import CommandError, ConfigError, PostrenderError
from postrender.core.file_io import decode_text
from postrender.helm.chart import Chart
from postrender.helm.client import Helm, get_capability_flags
from postrender.manifest.resource import ResourceId
from postrender.manifest.secrets import SecretValues
from postrender.patch import kustomize_merge
from postrender.sources.local_charts import LocalChart
from postrender.sources.refs import ChartRef
from postrender.tools.process import ProgramError
from postrender.tools.urls import redact_url
from postrender.vfs.directory import Directory
from postrender.yamltree import tree
from postrender.yamltree.emit import emit_yaml
from postrender.yamltree.parse import parse_file
from postrender.yamltree.types import Map
lazy from postrender.helm.values.layers import ValuesText, apply_layers, format_values
lazy from postrender.manifest.canary_redaction import redact_error
lazy from postrender.sources.downloads import Downloader
lazy from postrender.sources.remote_charts import RemoteCharts

_BOOLEAN_FLAGS = {"includeCRDs": "--include-crds", "skipTests": "--skip-tests", "skipHooks": "--no-hooks"}
_VALUE_FLAGS = {"namespace": "--namespace", "nameTemplate": "--name-template"}


@dataclass(frozen=True)
class HelmInflater:
    """The --helm-* options of `build`, which apply to an entry that does not set the field."""

    command: str = ""
    kube_version: str = ""
    api_versions: Sequence[str] = ()

    def __call__(self, entry: Map, reader: ConfigReader) -> str:
        """Return Helm's output. If decrypted values may be in an error, redact it by a render with canary values."""
        try:
            return self._render_chart(entry, reader)
        except ProgramError as error:
            if not (reader.decryptor and reader.decryptor.secrets):
                raise
            message, canary_message = str(error), None
        canary_reader = copy(reader)
        canary_reader.decryptor = reader.decryptor.bind_secrets(SecretValues(use_canaries=True))
        try:
            self._render_chart(entry, canary_reader)
        except PostrenderError as error:
            canary_message = str(error)
        raise CommandError(redact_error(message, canary_message))

    def _render_chart(self, entry: Map, reader: ConfigReader) -> str:
        helm = Helm(self.command)
        arguments = [flag for field, flag in _BOOLEAN_FLAGS.items() if entry.get(field)]
        arguments += [f"{flag}={entry[field]}" for field, flag in _VALUE_FLAGS.items() if entry.get(field)]
        arguments += get_capability_flags(
            entry.get("kubeVersion") or self.kube_version, entry.get("apiVersions") or self.api_versions
        )
        arguments += ["--", entry["releaseName"]] if entry.get("releaseName") else ["--generate-name", "--"]
        with tempfile.TemporaryDirectory(prefix="postrender-") as temporary_directory:
            chart, defaults = _prepare_chart(entry, reader, helm, temporary_directory)
            values, values_flags = _compose_values(entry, reader, defaults), []
            names = entry.get("additionalValuesFiles", ())
            if reader.decryptor and names:
                # Plaintext must not be in a file, so all the layers go to Helm's stdin.
                layers = [ValuesText(reader.read_plaintext(name), reader.format_path(name)) for name in names]
                values = format_values(apply_layers({}, [ValuesText(values, "values"), *layers], lambda: helm.major))
                names = ()
            for index, name in enumerate(names):
                # A copy, as Helm would cut the file's own path at a comma.
                (copy_path := Path(temporary_directory, f"{index}.yaml")).write_bytes(reader.read_bytes(name))
                values_flags.append(f"--values={copy_path}")
            return helm.run("template", "--values=-", *values_flags, *arguments, chart, stdin=values)


def _prepare_chart(entry: Map, reader: ConfigReader, helm: Helm, temporary_directory: str) -> tuple[str, str]:
    """Return the path of the archive of `entry`, and the text of its values.yaml. `chartHome` precedes `repo`."""
    name, version, url = (entry.get(field, "") for field in ("name", "version", "repo"))
    local_path = os.path.join(entry.get("chartHome") or "charts", f"{name}-{version}" if version and url else "", name)
    if reader.directory.is_directory(local_path):
        parent = reader.directory
        filesystem = parent.policy.add_chart_dependencies(parent.filesystem, parent.resolve(local_path))
        if filesystem is not parent.filesystem:
            parent = Directory(filesystem, parent.path, parent.display_path, parent.policy)
        chart = LocalChart(parent, local_path).load()
        for path in chart.files:
            reader.record_input(os.path.join(local_path, path))
        return _save_chart(chart.to_archive(), chart, temporary_directory)
    if not url:
        raise ConfigError(
            f"there is no chart at {reader.format_path(local_path)}; give `repo`, or set `helmGlobals.chartHome`"
        )
    reader.directory.policy.validate_url(url, redact_url(url))
    constraint = version or (">0.0.0-0" if entry.get("devel") else "*")
    try:
        with closing(Downloader(temporary_directory)) as downloader:
            archive = RemoteCharts(helm, downloader).pull_from_repository(
                ChartRef(url, name, constraint, needs_credentials=True, allows_two_part_versions=True)
            )
    except PostrenderError as error:
        remedy = f"To use a copy, put it at {reader.format_path(local_path)}"
        raise error.with_message(f"{name} from {redact_url(url)}: {str(error).rstrip('.')}. {remedy}") from None
    return _save_chart(archive, Chart.from_archive(archive), temporary_directory)


def _save_chart(archive: bytes, chart: Chart, directory: str) -> tuple[str, str]:
    """Write `archive` under `directory` for helm. Return its path, and the text of the chart's values.yaml."""
    (path := Path(directory, "chart.tgz")).write_bytes(archive)
    return str(path), decode_text(chart.files.get("values.yaml", b""), "values.yaml")


def _compose_values(entry: Map, reader: ConfigReader, defaults: str) -> str:
    """Merge `valuesInline` and `valuesFile` as kustomize does: with its own merge, not Helm's."""
    inline, merge_mode, name = entry.get("valuesInline"), entry.get("valuesMerge", "override"), entry.get("valuesFile")
    if inline and merge_mode == "replace":
        return emit_yaml(inline)
    text = reader.read_plaintext(name) if name else defaults
    if not inline:
        return text
    documents = parse_file(text, reader.format_path(name) if name else "the chart's values.yaml")
    file_values = quote_yaml11_booleans(tree.get_map(documents[0]) if documents else {}, dialect=Dialect.FLUX)
    inline = tree.from_python(tree.to_python(inline))
    lower, upper = (file_values, inline) if merge_mode == "override" else (inline, file_values)
    return emit_yaml(kustomize_merge.apply_kustomize_merge(lower, upper, ResourceId({}), (), is_json_normalized=True))
