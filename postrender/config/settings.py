"""The options of a build, other than its configs."""

lazy from collections.abc import Callable, Mapping, Sequence
lazy from typing import Any, Literal, NoReturn

from postrender.core.errors import UsageError
from postrender.manifest.ciphertext import is_encrypted, validate_plaintext
lazy from postrender.config.decryption import Decryptor
lazy from postrender.core.kube_version import parse_kube_version
lazy from postrender.manifest.object_lookup import ObjectSource
lazy from postrender.manifest.resource import Resource
lazy from postrender.variables.placeholders import find_placeholders
lazy from postrender.yamltree.types import Map

type Operation = Literal["", "filter", "deploy", "apply", "delete"]
type ChartInflater = Callable[[Map, Any], str]
"""A function from a `helmCharts` entry and its kustomization's `ConfigReader` to Helm's output."""

STDIN_NAME = "helm-output.yaml"
RESTRICTORS = ("LoadRestrictionsRootOnly", "LoadRestrictionsNone")


class Settings:
    """A frozen record of options. Most fields are the command-line option of that name; see docs/commands.md.

    The class attributes are the fields and their defaults. The filter does not import `dataclasses`, which is slow.
    """

    patches: Sequence[str] = ()
    images: Sequence[str] = ()
    mirrors: Sequence[str] = ()
    variables: Mapping[str, str] | None = None
    """None if there is no variable source, which differs from a source with no variables."""
    substitute_all: bool = False
    stream_variables: Sequence[str] | None = None
    no_substitute: bool = False
    objects: ObjectSource | None = None
    live_objects: Callable[[list[Resource]], dict[Resource, Map]] | None = None
    """A function that finds the live versions of resources, for `preserve` and for a `default` of `pods`."""
    release_name: str = ""
    """The Helm release whose manifest the result replaces, if that is known."""
    provider_inputs: Mapping[str, list[Map]] = {}
    """The input sets from --inputs, by the NAMESPACE/NAME of a ResourceSet's provider."""
    stdin_as: str = STDIN_NAME
    load_restrictor: str = RESTRICTORS[0]
    allow_unmatched: bool = False
    allow_empty: bool = False
    allow_unset: bool = False
    no_validate: bool = False
    defers_validation: bool = False
    """Whether the caller validates each object afterwards, so that a build checks only the relations between them."""
    kube_version: str = ""
    inflate: ChartInflater | None = None
    """None without --enable-helm."""
    decryptor: Decryptor | None = None
    """None without --decrypt."""
    operation: Operation = ""
    """The command that sends the result to a cluster, or empty if the result is only built or inspected.

    The operation selects the checks for ciphertext and for placeholders that no variable replaced.
    """
    use_canaries: bool = False
    """Whether canary values replace the values from Secrets."""
    allow_incomplete_lock: bool = False
    """Whether an image that is missing from the lock is only recorded. For runs that print no manifest."""

    def __init__(self, **fields: Any) -> None:
        for name in fields:
            if name.startswith("_") or name not in vars(Settings):
                raise TypeError(f"Settings has no field {name!r}")
        vars(self).update(fields)
        if self.load_restrictor not in RESTRICTORS:
            raise UsageError(f"the load restrictor must be {' or '.join(RESTRICTORS)}")
        if self.kube_version:
            parse_kube_version(self.kube_version)
        for name, value in (self.variables or {}).items():
            validate_plaintext(value, f"the variable {name}")

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"Settings is frozen; use replace({name}=...)")

    def replace(self, **changes: Any) -> Settings:
        """Return a copy in which the fields named in `changes` have new values."""
        return Settings(**(vars(self) | changes))

    __replace__ = replace

    def with_canaries(self) -> Settings:
        """Return the settings of the run that locates Secrets' values. With canaries, an entry may stop matching."""
        return self.replace(
            use_canaries=True, allow_unmatched=True, allow_empty=True, no_validate=True, allow_incomplete_lock=True
        )

    @property
    def is_restricted(self) -> bool:
        return self.load_restrictor == RESTRICTORS[0]

    @property
    def adds_entries(self) -> bool:
        return bool(self.patches or self.images or self.mirrors)

    @property
    def requests_changes(self) -> bool:
        return self.adds_entries or bool(self.variables) or self.decryptor is not None

    def raise_if_variables_unused(self, resources: list[Resource]) -> None:
        """Raise `UsageError` if a run with no config has only variables, and `resources` use none of them.

        Such variables were meant for a config, whose patches would otherwise be skipped silently.
        """
        if self.adds_entries:
            return
        if self.decryptor and any(is_encrypted(resource.root) for resource in resources):
            return
        variable_names = None if self.substitute_all else self.variables or ()
        if not any(next(find_placeholders(resource.root, variable_names), None) for resource in resources):
            raise UsageError(
                "nothing to do: there is no config, and the input has none of the variables; "
                "give a config with -f, or run this in its directory"
            )
