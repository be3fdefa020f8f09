"""Bounds on the work that an input can cause. docs/limits.md explains each."""

from postrender.core.errors import LimitError, PostrenderError

MIB = 1 << 20
MAX_INPUT_BYTES = 128 * MIB
MAX_DOCUMENTS = 100_000
MAX_NESTING_DEPTH = 128
MAX_ALIAS_GROWTH = 32 * MIB
MAX_BUILD_GROWTH = 128 * MIB
MAX_OVERLAY_DEPTH = 50
MAX_KUSTOMIZATIONS = 5_000
MAX_TEMPLATE_DEPTH = 100
MAX_TEMPLATE_STEPS = 1_000_000
MAX_TEMPLATE_OUTPUT = 16 * MIB
MAX_TEMPLATE_WORK = 128 * MIB
MAX_CACHE_BYTES = 512 * MIB
REGEX_TIMEOUT_SECONDS = 1.0
DOWNLOAD_TIMEOUT_SECONDS = 60.0

# The bytes that a YAML node and a repeatedly read object count towards a growth limit, in addition to their text.
NODE_WEIGHT = 64
RESOURCE_WEIGHT = 4096


class GrowthBudget:
    """A limit on the bytes that an expansion adds. `cause` names the expansion in the error."""

    def __init__(self, limit: int, cause: str) -> None:
        self._remaining_bytes = self._limit = limit
        self._cause = cause

    def charge(self, size: int) -> None:
        """Count `size` bytes, and raise `PostrenderError` if the total exceeds the limit."""
        self._remaining_bytes -= size
        if self._remaining_bytes < 0:
            raise LimitError(
                f"{self._cause} add more than the limit of {self._limit // MIB} MiB; "
                "look for something that is copied again and again"
            )


def create_nesting_error() -> PostrenderError:
    return LimitError(f"the YAML is nested deeper than the limit of {MAX_NESTING_DEPTH} levels")
