"""The two sets of semantics with which a kustomization can be built."""

from enum import Enum


class Dialect(Enum):
    """The semantics of a build. The root config selects them for every base and component."""

    NATIVE = "native"
    """postrender's: kustomize's fields and some more, with errors where kustomize would silently do nothing."""
    FLUX = "flux"
    """The exact behaviour of Flux's controllers, including the quirks of the kustomize that they embed."""
