"""Reading a chart's crds/ directories without running a template.

A template may fail until those CRDs are in the cluster. `helm show crds` ignores the conditions of subcharts, so Helm
renders a copy of the chart that has no templates.
"""

import re
import tempfile
from pathlib import Path

from postrender.helm.client import Helm
from postrender.helm.values.layers import Values, format_for_helm
from postrender.manifest import stream
from postrender.manifest.resource import Resource
from postrender.vfs import archives
from postrender.yamltree import tree
from postrender.yamltree.emit import emit_yaml

_CHART_ROOT = r"[^/]+/(?:charts/[^/]+/)*"


def read_crd_directory(helm: Helm, chart: str, values: Values) -> list[Resource]:
    """Return the objects in the crds/ directories of the archive `chart` that `values` enable."""
    if not helm.run("show", "crds", "--", chart).strip():
        return []
    with tempfile.TemporaryDirectory(prefix="postrender-") as temporary_directory:
        (stripped_chart := Path(temporary_directory, "chart.tgz")).write_bytes(
            _remove_templates(Path(chart).read_bytes())
        )
        stdin, set_flags = format_for_helm(values)
        output = helm.run(
            "template", "--include-crds", "--values=-", *set_flags, "--", str(stripped_chart), stdin=stdin
        )
    return stream.parse_stream(output, "the chart's crds/").resources


def _remove_templates(archive: bytes) -> bytes:
    """Return `archive` without its templates, values schema and `kubeVersion`, which only the real run can check."""
    files = {}
    for name, data in archives.unpack_archive(archive).items():
        if re.fullmatch(rf"{_CHART_ROOT}charts/[^/_.][^/]*\.tgz", name):
            files[name] = _remove_templates(data)
        elif re.fullmatch(r"[^/]+/Chart\.yaml", name) and b"kubeVersion" in data:
            metadata = next(item.root for item in stream.parse_stream_documents(data, name) if item.root)
            files[name] = emit_yaml(tree.remove_keys(metadata, "kubeVersion")).encode()
        elif not re.match(rf"{_CHART_ROOT}(?:templates/|values\.schema\.json$)", name):
            files[name] = data
    return archives.pack_archive(files)
