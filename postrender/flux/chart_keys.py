"""Canary values for a chart: values of the same structure that contain nothing from a Secret."""

import io
import re
from collections.abc import Callable, Iterator
lazy import tarfile
lazy from pathlib import Path

from postrender.core.errors import InputError
from postrender.manifest.api_groups import CRD_KIND
from postrender.yamltree.types import Node
lazy from postrender.manifest.canary import create_canary

_MAX_ARCHIVE_DEPTH = 8
_WORD_PATTERN = r"[\w-]+"


def replace_private_keys(node: Node, public_values: Node, is_public: Callable[[str], bool]) -> Node:
    """Return `node` with a canary for each mapping key, unless `public_values` has it or it `is_public`."""
    if isinstance(node, list):
        return [replace_private_keys(item, None, is_public) for item in node]
    if not isinstance(node, dict):
        return node
    siblings = public_values if isinstance(public_values, dict) else {}
    return {
        key if key in siblings or is_public(key) else create_canary(key): replace_private_keys(
            value, siblings.get(key), is_public
        )
        for key, value in node.items()
    }


def read_chart_words(chart_path: str) -> frozenset[str]:
    """Return the words in the templates, default values and schemas of a chart and its subcharts."""
    return frozenset(
        word
        for text in read_chart_texts(chart_path)
        for word in re.findall(_WORD_PATTERN, text) + re.findall(r"[\w./-]+", text)
    )


def read_chart_texts(chart_path: str) -> list[str]:
    """Return the templates, default values and schemas of a chart and its subcharts, and `CRD_KIND` for crds/."""
    path = Path(chart_path)
    try:
        files = [file for file in path.rglob("*") if file.is_file()] if path.is_dir() else [path]
        return [
            text
            for file in files
            for text in _read_texts(
                f"/{file.relative_to(path).as_posix()}" if path.is_dir() else "chart.tgz", file.read_bytes, 0
            )
        ]
    except (OSError, EOFError, tarfile.TarError) as error:
        raise InputError(f"cannot read the chart {path.name}: {error}") from None


def _read_texts(name: str, read_content: Callable[[], bytes], depth: int) -> Iterator[str]:
    if name.endswith(".tgz") and depth < _MAX_ARCHIVE_DEPTH:
        with tarfile.open(fileobj=io.BytesIO(read_content())) as archive:
            for member in archive:
                if member.isfile() and (content := archive.extractfile(member)):
                    yield from _read_texts(member.name, content.read, depth + 1)
    elif "/templates/" in name or name.endswith(("/values.yaml", "/values.schema.json", "/Chart.yaml")):
        yield read_content().decode(errors="replace")
    elif "/crds/" in name:
        yield CRD_KIND
