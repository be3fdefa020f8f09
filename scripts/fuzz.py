"""Coverage-guided fuzzing of the parsers that this project wrote.

Usage: python -m scripts.fuzz TARGET [SECONDS [RANDOM_SEED]]

TARGET is the name of a `fuzz_` function in scripts/fuzz_targets without that prefix. Any exception except
PostrenderError is a failure.
"""

import contextlib
import sys
import warnings

from postrender import PostrenderError, PostrenderWarning
from scripts.fuzz_engine import Fuzzer
from scripts.fuzz_targets import TARGETS, configs, manifests, repositories  # noqa: F401 (they register the targets)


def main(name: str, seconds: str = "60", random_seed: str = "0") -> None:
    target, seeds = TARGETS[name]
    warnings.simplefilter("ignore", PostrenderWarning)

    def run_target(text: str) -> None:
        with contextlib.suppress(PostrenderError):
            target(text)

    fuzzer = Fuzzer(run_target, seeds, int(random_seed))
    fuzzer.run(float(seconds))
    print(f"{name}: no failure in {fuzzer.run_count:,} inputs, which took {fuzzer.branch_count:,} branches")


if __name__ == "__main__":
    main(*sys.argv[1:])
