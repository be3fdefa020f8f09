"""Generated workloads and patches, against the real kustomize and kubectl."""

import json
import tempfile
import warnings
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

import postrender
from tests.support import generated, load_objects, parse_with_kubectl, require_programs, run_command, write_files

SEEDS = st.randoms(use_true_random=True)


def sort_order_dependent_lists(node, key=""):
    """Return `node` with `env` and `initContainers` sorted: postrender orders those as Kubernetes does."""
    if isinstance(node, dict):
        return {name: sort_order_dependent_lists(value, name) for name, value in node.items()}
    if isinstance(node, list):
        items = [sort_order_dependent_lists(item) for item in node]
        return sorted(items, key=lambda item: item["name"]) if key in ("env", "initContainers") else items
    return node


def compare_with_kustomize(files):
    """Assert that both tools build `files` to equal objects. Return False if kustomize rejects `files`."""
    with tempfile.TemporaryDirectory() as temporary_directory, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* is in no field that `vars` reach")
        kustomize_result = run_command("kustomize", "build", write_files(Path(temporary_directory), files), check=False)
        if kustomize_result.returncode:
            return False
        output = postrender.build(temporary_directory, allow_unmatched=True, no_validate=True)
    objects = sort_order_dependent_lists(parse_with_kubectl(f"{output}---\n{kustomize_result.stdout}"))
    assert objects[: len(objects) // 2] == objects[len(objects) // 2 :]
    return True


def test_build_generated_trees_match_kustomize():
    require_programs("kustomize")
    was_compared = []

    @given(SEEDS)
    def compare_generated_tree(rng):
        was_compared.append(compare_with_kustomize(generated.generate_kustomization_tree(rng)))

    compare_generated_tree()
    print(f"{sum(was_compared)} of {len(was_compared)} trees were built by kustomize and compared")
    assert sum(was_compared) > 0.8 * len(was_compared)


@given(SEEDS)
@settings(max_examples=settings.default.max_examples // 2)
def test_merge_patch_env_and_init_containers_are_in_kubectl_order(rng):
    require_programs("kubectl")

    def create_spec(is_patch):
        env = generated.generate_keyed_list(rng, "name", list("abcdef"), lambda: {"value": str(is_patch)}, is_patch)
        init_containers = generated.generate_keyed_list(
            rng, "name", list("abcdef"), lambda: {"image": str(is_patch)}, is_patch
        )
        return {"containers": [{"name": "app", "image": "x", "env": env}], "initContainers": init_containers}

    pod, patch = (
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": create_spec(is_patch)}
        for is_patch in (False, True)
    )
    kubectl_result = run_command(
        "kubectl", "patch", "--local", "-f", "-", "-o", "json", "-p", json.dumps(patch), stdin=json.dumps(pod)
    )
    assert load_objects(postrender.render(json.dumps(pod), {"patches": [{"patch": patch, "optional": True}]})) == [
        json.loads(kubectl_result.stdout)
    ]
