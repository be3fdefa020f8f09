"""Loading PyYAML's binding to libyaml without the rest of PyYAML.

`import yaml` spends a third of a small run on a pure-Python parser and emitter that postrender never uses. The binding,
`yaml._yaml`, needs only their exception and result classes. So the command line, which owns its process, installs a
stub `yaml` package. The library never does. tests/cli/test_start.py fails if a PyYAML release needs more.
"""

import sys

lazy import yaml.error
lazy import yaml.events

# The binding raises the error class of each of these modules. Only methods that are never called use the others.
_ERROR_MODULES = ("composer", "constructor", "emitter", "parser", "representer", "scanner", "serializer")
_UNUSED_MODULES = ("nodes", "tokens")


class _StubModule:
    def __getattr__(self, name: str) -> None:
        return None


def load_libyaml_only() -> None:
    """Register the stub `yaml` package, unless PyYAML is already imported or is not installed."""
    specs = (finder.find_spec("yaml", None) for finder in sys.meta_path)
    if "yaml" in sys.modules or not (spec := next(filter(None, specs), None)):
        return
    module_type = type(sys)
    package = sys.modules["yaml"] = module_type("yaml")
    package.__spec__, package.__path__ = spec, list(spec.submodule_search_locations or ())

    class ReaderError(yaml.error.YAMLError):
        def __init__(self, name: str, position: int, character: int, encoding: str, reason: str) -> None:
            self.position, self.character, self.reason = position, character, reason

    error_classes = {"reader": ReaderError} | dict.fromkeys(_ERROR_MODULES, yaml.error.MarkedYAMLError)
    for name, error in error_classes.items():
        setattr(package, name, module_type(name))
        setattr(getattr(package, name), f"{name.title()}Error", error)
    for name in _UNUSED_MODULES:
        setattr(package, name, _StubModule())
