"""Independent parsers that check edited text: PyYAML for YAML 1.1, and ruamel.yaml for YAML 1.2."""

import json

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor


class LastKeyWinsConstructor(SafeConstructor):
    """A constructor that resolves duplicate keys as PyYAML does. Edits beside a duplicate key are permitted."""

    def check_mapping_key(self, *_):
        return True

    def flatten_mapping(self, node):
        merges = [pair for pair in node.value if pair[0].tag == "tag:yaml.org,2002:merge"]
        explicit_pairs = [pair for pair in node.value if pair not in merges]
        merged_pairs = []
        for merge in merges:
            node.value = [merge]
            super().flatten_mapping(node)
            merged_pairs += node.value
        node.value, node.merge = merged_pairs + explicit_pairs, None


def load_with_pyyaml(text):
    """Parse `text` as JSON, or else as YAML 1.1. Aliases are expanded into copies."""
    try:
        return json.loads(text)
    except ValueError:
        return json.loads(json.dumps(yaml.load(text, yaml.SafeLoader)))


def load_with_ruamel(text):
    """Parse `text` as YAML 1.2, with the pure Python parser, which shares no code with libyaml."""
    parser = YAML(typ="safe", pure=True)
    parser.Constructor = LastKeyWinsConstructor
    parser.composer.warn_double_anchors = False
    return json.loads(json.dumps(parser.load(str(text))))


def format_canonical_json(value):
    """Serialize `value` for a comparison that distinguishes `true` from 1 and ignores key order."""
    return json.dumps(value, sort_keys=True)
