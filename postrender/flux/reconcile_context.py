"""The state that all the Kustomizations and expanders of a repository share."""

from collections.abc import Mapping

from postrender.config.settings import Settings
from postrender.core import limits
from postrender.flux.kustomization_builder import KustomizationBuilder
from postrender.flux.source_resolver import SourceResolver
from postrender.flux.unavailable_values import UnavailableValues, create_stand_in
from postrender.manifest.secrets import SecretValues
from postrender.variables.text_substitution import TextSubstitution
lazy from postrender.config.reader import ParseCache
lazy from postrender.flux.decryption import FluxDecryptor


class ReconcileContext:
    def __init__(
        self,
        sources: SourceResolver,
        settings: Settings,
        stand_ins: bool,
        namespace: str,
        cache: ParseCache,
        worker_count: int,
    ) -> None:
        self.sources = sources
        self.variables: Mapping[str, str] = settings.variables or {}
        """The variables from the command line."""
        decryptor = FluxDecryptor(settings.decryptor.sops) if settings.decryptor else None
        self.settings = settings.replace(variables=None, allow_unmatched=True, allow_empty=True, decryptor=decryptor)
        self.builder = KustomizationBuilder(sources, self.settings, cache, worker_count)
        self.stand_ins = stand_ins
        self.namespace = namespace
        """The namespace of the objects that specify none."""
        self.cache = cache
        self.is_strict = True
        """Whether the installed Flux rejects an unset variable."""
        self.mutator = ""
        """With stand-ins, the admission webhook or policy that may define any unset variable."""
        self.secrets = SecretValues(settings.use_canaries)
        if settings.decryptor:
            settings.decryptor.bind_secrets(self.secrets)

    def create_substitution(
        self,
        values: dict[str, str],
        unknown_keys_source: UnavailableValues | None,
        warnings: list[str],
        unset_names: list[str],
    ) -> TextSubstitution:
        """Return a substitution of `values`.

        `unknown_keys_source` may define any other variable. Each use of its stand-ins appends to `warnings`.
        Each variable that is empty because the installed Flux is not strict is appended to `unset_names`.
        """

        def resolve_unset(name: str) -> str | None:
            if unknown_keys_source and (self.stand_ins or not self.settings.allow_unset):
                warnings.append(unknown_keys_source.require_stand_ins(self.stand_ins))
                return create_stand_in(name)
            if self.settings.allow_unset:
                return ""
            if self.mutator:
                warnings.append(f"{self.mutator} may add variables to Kustomizations, so unset ones get stand-ins")
                return create_stand_in(name)
            if self.is_strict:
                return None
            unset_names.append(name)
            return ""

        budget = limits.GrowthBudget(limits.MAX_BUILD_GROWTH, "variables")
        return TextSubstitution(dict(values), self.secrets, budget, resolve_unset)
