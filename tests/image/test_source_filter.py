"""Pruning by source text does not change the result of an image search."""

import pytest

from postrender.image.incomplete import find_incomplete_references
from postrender.image.search import find_occurrences
from postrender.image.source_filter import SourceFilter
from postrender.manifest.stream import parse_stream
from postrender.yamltree.parse import parse_all

HEADER = "apiVersion: example.com/v1\nkind: App\nmetadata:\n  name: a\nspec:\n  containers:\n  - name: app\n"
IMAGE_LINES = [
    "image: example.com/app:1",
    'image: "localhost:5000/app"\n    imagePullPolicy: Always',
    '"image": example.com/app:1',
    "image: example.com/app:1 # Pinned.",
    "image:\n      example.com/app:1",
    '"\\x69mage": example.com/app:1',
    "image: auto",
]
OTHER_FIELDS = [
    "    args:\n    - |\n      image: example.com/app:1\n",
    "    args:\n    - |\n      image: ghcr.io/shop/tool\n",
    "    args: [--sidecar-image, tool:2]\n",
    "    env:\n    - name: TOOL_IMAGE\n      value: tool:2\n",
    "    env:\n    - name: TOOL_REPO\n      value: example.com/shop/tool\n",
    "    env:\n    - name: TOOL\n      value: quay.io/shop/tool\n",
    "    env:\n    - name: TOOL_IMAGE_TAG\n      value: v2\n",
    "  sidecar:\n    image: tool:2\n",
    "  sidecar:\n    image:\n      tag: v2\n",
    "  sidecar:\n    toolRepository: quay.io/shop/tool\n    toolVersion: v2\n",
    "  imagePullSecrets:\n  - name: example.com/shop/tool:2\n",
]


def search_images(root):
    occurrences = find_occurrences(root)
    incomplete = find_incomplete_references(root, occurrences, set())
    return [(item.path, item.image, item.classification) for item in (*occurrences, *incomplete)]


def parse_lazily(text):
    return parse_stream(text, "input").resources[0].root


@pytest.mark.parametrize("image_line", IMAGE_LINES)
@pytest.mark.parametrize("other_fields", OTHER_FIELDS)
def test_search_of_source_text_equals_search_of_parsed_tree(image_line, other_fields):
    text = f"{HEADER}    {image_line}\n{other_fields}"
    images = search_images(parse_lazily(text))
    assert images == search_images(parse_all(text)[0])
    assert any(path != ("spec", "containers", 0, "image") for path, _, _ in images)


def test_entry_with_only_container_images_is_pruned():
    root = parse_lazily(f"{HEADER}    {IMAGE_LINES[1]}\n")
    assert SourceFilter(root, find_occurrences(root)).filter_keys(root, (), lambda text: "image" in text) == []
