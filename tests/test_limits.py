"""Input that exceeds a limit fails with a clear message, within bounded memory and CPU time."""

import resource

import pytest

from postrender.core import limits
from tests.support import create_config_map, get_cli_error, run_cli, write_files

OBJECT_HEADER = "kind: X\nmetadata:\n  name: a\n"
TARGET_ALL = {"target": {}}


def set_resource_limits():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def create_items(create_item, count=40):
    return [create_item(index) for index in range(count)]


CASES = {
    "flow nesting": (OBJECT_HEADER + "a: " + "[" * 100_000, {}, "nesting"),
    "nesting that is read": (
        OBJECT_HEADER + "a: " + "[" * 500 + "image, containers" + "]" * 500 + "\n",
        {"images": [{"name": "a"}]},
        "128 levels",
    ),
    "block nesting": (
        OBJECT_HEADER + "".join(" " * index + "a:\n" for index in range(900)) + " " * 900 + "k: $${A}\n",
        {"substitute": {"A": "b"}},
        "128 levels",
    ),
    "nesting by patch": (
        OBJECT_HEADER + "a: {}\n",
        {
            "patches": [
                {**TARGET_ALL, "patch": create_items(lambda _: {"op": "copy", "from": "/a", "path": "/a/a"}, 3000)}
            ]
        },
        "128 levels",
    ),
    "aliases": (
        OBJECT_HEADER
        + "a0: &a0 x\n"
        + "".join(create_items(lambda index: f"a{index + 1}: &a{index + 1} [*a{index}, *a{index}]\n")),
        {},
        "YAML aliases add more",
    ),
    "documents": ("---\n" * 1_000_000, {}, "100,000 documents"),
    "copies": (
        OBJECT_HEADER + "a: {}\n",
        {
            "patches": [
                {
                    **TARGET_ALL,
                    "patch": create_items(lambda index: {"op": "copy", "from": "/a", "path": f"/a/{index}x"}),
                }
            ]
        },
        "128 MiB",
    ),
    "replacements": (
        OBJECT_HEADER + "a: [x, x]\n",
        {
            "replacements": create_items(
                lambda index: {
                    "source": {"fieldPath": "a"},
                    "targets": [{"select": {}, "fieldPaths": [f"a.{index + 2}"], "options": {"create": True}}],
                }
            )
        },
        "128 MiB",
    ),
    "variables": (OBJECT_HEADER + "a: ${A//x/${A//x/${A//x/${A}}}}\n", {"substitute": {"A": "x" * 1000}}, "128 MiB"),
    "a backtracking selector": (
        OBJECT_HEADER.replace("name: a", "name: " + "a" * 60 + "!"),
        {"patches": [{"target": {"name": "(a|aa)+(a|aa)+b?"}, "patch": {"a": 1}}]},
        "past the limit of 1 s",
    ),
    "a long repeat": (
        OBJECT_HEADER,
        {"patches": [{"target": {"name": f"({'ab' * 99}){{9999}}"}, "patch": {"a": 1}}]},
        "too large",
    ),
    "a huge selector": (
        OBJECT_HEADER,
        {"patches": [{"target": {"name": "((a{999}){999}){999}"}, "patch": {"a": 1}}]},
        "too large",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_filter_input_over_limit_is_rejected(name, tmp_path):
    manifests, config, expected = CASES[name]
    write_files(tmp_path, {"postrender.yaml": config})
    assert expected in get_cli_error(stdin=manifests, preexec_fn=set_resource_limits)


def test_filter_oversized_stdin_is_rejected():
    assert "limit of 128 MiB" in get_cli_error(
        "--var=A=b", stdin=b"#" * (limits.MAX_INPUT_BYTES + 1), preexec_fn=set_resource_limits
    )


def test_build_overlays_over_depth_limit_are_rejected(tmp_path):
    write_files(tmp_path, {f"{index}/kustomization.yaml": f"resources: [../{index + 1}]" for index in range(60)})
    assert "50 levels of overlays" in get_cli_error("build", "0", preexec_fn=set_resource_limits)


def test_build_exponential_overlays_are_rejected(tmp_path):
    files = {f"{index}/kustomization.yaml": f"resources: [../{index + 1}, ../{index + 1}]" for index in range(30)}
    write_files(tmp_path, {**files, "30/kustomization.yaml": "resources: []"})
    assert "5,000 kustomizations" in get_cli_error("build", "0", preexec_fn=set_resource_limits)


@pytest.mark.parametrize(("command", "expected"), [((), "a: 'replaced'"), (("diff",), "replaced")])
def test_nesting_within_limit_is_accepted(command, expected):
    manifests = create_config_map() + "deep: " + "{a: " * 120 + "'${A}'" + "}" * 120 + "\n"
    assert expected in run_cli(*command, "--var=A=replaced", stdin=manifests)


def test_filter_large_nested_input_fits_in_memory():
    manifests = (
        OBJECT_HEADER
        + "".join(" " * index + "a:\n" for index in range(100))
        + " " * 100
        + "k: ${A}"
        + "x" * 20_000_000
        + "\n"
    )
    assert "k: replacedx" in run_cli("--var=A=replaced", stdin=manifests, preexec_fn=set_resource_limits)
