"""The layers of docs/contributing.md, read from the imports."""

import ast
import re
from graphlib import TopologicalSorter

from postrender.config import fields
from postrender.kustomize.transformers import import_transformer
from tests.support import ROOT


def get_import_graph(directory):
    """Return the project's modules that each module under `directory` imports, lazily or not."""
    modules = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in (ROOT / directory).rglob("*.py")
    }
    modules = {name.removesuffix(".__init__"): path for name, path in modules.items()}
    graph = {}
    for name, path in modules.items():
        nodes = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
        targets = [(node.module, f"{node.module}.{alias.name}") for node in nodes for alias in node.names]
        graph[name] = {
            qualified_name if qualified_name in modules else module for module, qualified_name in targets
        } & modules.keys()
    return graph


def get_layer(module):
    return [*module.split("."), ""][1]


def test_package_imports_only_earlier_layers():
    rows = re.findall(r"(?m)^\| (`.*?) \|", (ROOT / "docs" / "contributing.md").read_text().partition("## Rules")[0])
    layers = [name for row in rows for name in re.findall(r"`(\w+)(?:/|\.py)`", row)]
    imports = {
        name: dependencies
        for name, dependencies in get_import_graph("postrender").items()
        if get_layer(name) not in ("", "__main__")
    }
    assert set(map(get_layer, imports)) == set(layers)
    violations = [
        (name, other)
        for name, dependencies in imports.items()
        for other in dependencies - {"postrender"}
        if layers.index(get_layer(other)) > layers.index(get_layer(name))
    ]
    assert violations == []


def test_import_graph_has_no_cycle():
    imports = get_import_graph("postrender")
    # The package hands out its version to the modules, and the API's names on demand.
    assert list(TopologicalSorter(imports | {"postrender": set()}).static_order())


def test_test_modules_do_not_import_each_other():
    assert [
        name
        for name, dependencies in get_import_graph("tests").items()
        if any(".test_" in other for other in dependencies)
    ] == []


def test_each_step_field_has_transformer_module():
    for field in (
        *fields.GENERATOR_FIELDS,
        *fields.TRANSFORMER_FIELDS,
        *fields.POST_TRANSFORMER_FIELDS,
        *fields.DECLARATION_FIELDS,
    ):
        assert callable(import_transformer(field).create_steps)


def test_source_has_no_import_inside_function():
    functions = (
        (path, node)
        for path in (ROOT / "postrender").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.FunctionDef)
    )
    imports = (ast.Import, ast.ImportFrom)
    assert [path for path, function in functions if any(isinstance(node, imports) for node in ast.walk(function))] == []
