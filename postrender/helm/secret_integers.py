"""Integers from a Secret, which must reach a chart as integers and stay off Helm's command line.

Helm reads every number in a values file as a float. So a copy of the chart gets a template that converts those values
in place. It contains only their paths, and prints nothing.
"""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from postrender.helm.values.layers import Values, find_secret_integers
lazy from postrender.helm.chart import Chart

# Helm renders the most deeply nested template first, counting those of subcharts (sortTemplates in pkg/engine).
_TEMPLATE_PATH = f"templates/{'0/' * 64}postrender-integers.yaml"
# Each takes `path` and the `kind` of the value there. The first replaces its `node`; the second also reaches the
# subcharts of its `chart`, which have copies of the global values.
_DEFINITIONS = """
{{- define "postrender.convertNode" }}
  {{- if not .path }}
    {{- if kindIs .kind .node }}{{ $_ := set . "node" (int64 .node) }}{{ end }}
  {{- else }}
    {{- $key := first .path }}
    {{- $child := dict "path" (rest .path) "kind" .kind }}
    {{- if and (kindIs "map" .node) (kindIs "string" $key) }}
      {{- if hasKey .node $key }}
        {{- include "postrender.convertNode" (set $child "node" (index .node $key)) }}
        {{- $_ := set .node $key $child.node }}
      {{- end }}
    {{- else if and (kindIs "slice" .node) (kindIs "int" $key) }}
      {{- $items := list }}
      {{- range $index, $item := .node }}
        {{- $_ := set $child "node" $item }}
        {{- if eq $index $key }}{{ include "postrender.convertNode" $child }}{{ end }}
        {{- $items = append $items $child.node }}
      {{- end }}
      {{- $_ := set . "node" $items }}
    {{- end }}
  {{- end }}
{{- end }}
{{- define "postrender.convertChart" }}
  {{- include "postrender.convertNode" (dict "node" .chart.Values "path" .path "kind" .kind) }}
  {{- range $name, $chart := .chart.Subcharts }}
    {{- if eq (toString (first $.path)) "global" }}
      {{- include "postrender.convertChart" (dict "chart" $chart "path" $.path "kind" $.kind) }}
    {{- else if eq (toString (first $.path)) $name }}
      {{- include "postrender.convertChart" (dict "chart" $chart "path" (rest $.path) "kind" $.kind) }}
    {{- end }}
  {{- end }}
{{- end }}
"""


@contextmanager
def add_integer_conversion(chart: str, values: Values) -> Iterator[str]:
    """Yield `chart`, or a temporary copy of that archive if `values` have integers from a Secret."""
    calls = [
        f'{{{{- include "postrender.convertChart" (dict "chart" . "path" (list {_format_operands(path)}) '
        f'"kind" "{"string" if isinstance(piped_value, str) else "float64"}") }}}}'
        for path, piped_value in find_secret_integers(values)
    ]
    if not calls:
        yield chart
        return
    template = (_DEFINITIONS + "\n".join(calls)).encode()
    archive = Chart.from_archive(Path(chart).read_bytes()).with_files({_TEMPLATE_PATH: template}).to_archive()
    with tempfile.TemporaryDirectory(prefix="postrender-") as directory:
        (copy := Path(directory, "chart.tgz")).write_bytes(archive)
        yield str(copy)


def _format_operands(path: tuple[str | int, ...]) -> str:
    return " ".join(json.dumps(segment, ensure_ascii=False) for segment in path)
