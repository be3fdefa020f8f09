import pickle

from postrender.core.origin import NO_ORIGIN, Origin
from postrender.manifest.stream import parse_stream
from postrender.yamltree import tree
from postrender.yamltree.emit import emit_yaml
from postrender.yamltree.lazy_parser import get_null_text
from postrender.yamltree.pickling import register_tree_reducers

TEXT = """apiVersion: v1
kind: Example
metadata:
  name: a # A comment.
spec:
  flow: {empty: ~, mode: 0644}
  items:
    - name: 'b' # Another comment.
"""


def test_pickled_tree_keeps_source_text_and_shared_nodes():
    (resource,) = parse_stream(TEXT, "a.yaml").resources
    origin = Origin("kustomization.yaml", 3, "patches[0]", is_remote=True, validate=False)
    resource.update(tree.set_path(resource.root, ("spec", "flow", "size"), 1), origin)
    tree.get_list(resource.root, "spec", "items")  # Parse this entry, and leave others unparsed.
    register_tree_reducers()
    duplicate = pickle.loads(pickle.dumps(resource))
    assert duplicate.to_yaml() == resource.to_yaml()
    assert tree.get_changed_keys(duplicate.original, duplicate.root) == ["spec"]
    assert tree.get_source_text(duplicate.root, "metadata") == "metadata:\n  name: a # A comment.\n"
    assert emit_yaml({"a": duplicate.root["spec"]["items"]}) == emit_yaml({"a": resource.root["spec"]["items"]})
    assert get_null_text(tree.get(duplicate.root, "spec", "flow"), "empty") == "~"
    assert tree.get_text(duplicate.root["spec"]["items"][0], "name") == "b"
    assert duplicate.renamed_by is NO_ORIGIN
    ((duplicate_origin, _),) = duplicate.history
    assert (duplicate_origin, duplicate_origin.is_remote, duplicate_origin.validate) == (origin, True, False)
