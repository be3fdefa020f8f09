"""A coverage-guided mutation fuzzer on `sys.monitoring`. atheris 3.0.0 refuses Python 3.15."""

import re
import signal
import sys
import time
from collections.abc import Callable
from random import Random
from types import CodeType

_MAX_LENGTH = 400
_TIMEOUT_SECONDS = 10
_CHARACTERS = [*map(chr, range(128)), *"é\u2028\ufeff世🙂"]
# Replacing one value keeps YAML and JSON well-formed, so the input reaches the code that follows the parser.
_VALUE_PATTERN = re.compile(r"""(?<=[:,] )(?:"[^"]*"|\[[^\[\]]*\]|\{[^{}]*\}|[\w./-]+)(?![\w./:-])""")
_VALUES = ("1", "-1.5", "true", "null", '""', '"a"', "[]", "{}", "[null]", "[[1]]", "[{}]", '{"a": {}}')


class InputTimeout(BaseException):
    """One input took too long. This is no `Exception`, so that the code under test does not catch it."""


class Fuzzer:
    def __init__(self, target: Callable[[str], None], seeds: list[str], random_seed: int) -> None:
        self._target = target
        self._seeds = seeds
        self._random = Random(random_seed)
        self.corpus = seeds.copy()
        """The seeds, and each input that took a new branch."""
        self.branch_count = 0
        self.run_count = 0

    def run(self, seconds: float) -> None:
        """Call the target on mutated inputs for `seconds`. An exception propagates, with the input as a note."""
        monitoring, tool = sys.monitoring, sys.monitoring.COVERAGE_ID
        monitoring.use_tool_id(tool, "fuzzer")
        for event in (monitoring.events.BRANCH_LEFT, monitoring.events.BRANCH_RIGHT):
            monitoring.register_callback(tool, event, self._record_branch)
        monitoring.set_events(tool, monitoring.events.BRANCH_LEFT | monitoring.events.BRANCH_RIGHT)
        signal.signal(signal.SIGVTALRM, _raise_timeout)
        deadline = time.monotonic() + seconds
        try:
            for seed in self._seeds:
                self._run_input(seed)
            while time.monotonic() < deadline:
                text, previous_count = self._mutate_input(self._random.choice(self.corpus)), self.branch_count
                self._run_input(text)
                if self.branch_count > previous_count:
                    self.corpus.append(text)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            monitoring.free_tool_id(tool)

    def _record_branch(self, _code: CodeType, _offset: int, _destination: int) -> object:
        self.branch_count += 1
        return sys.monitoring.DISABLE  # Each branch is then reported only once.

    def _run_input(self, text: str) -> None:
        self.run_count += 1
        signal.setitimer(signal.ITIMER_VIRTUAL, _TIMEOUT_SECONDS)
        try:
            self._target(text)
        except BaseException as error:
            error.add_note(f"The input was {text!r}")
            raise

    def _mutate_input(self, text: str) -> str:
        random = self._random
        if random.random() < 0.25 and (matches := list(_VALUE_PATTERN.finditer(text))):
            start, end = random.choice(matches).span()
            return (text[:start] + random.choice(_VALUES) + text[end:])[:_MAX_LENGTH]
        for _ in range(random.choice((1, 1, 2, 4))):
            start, other = random.randint(0, len(text)), random.choice(self.corpus)
            end, other_start = start + random.choice((0, 0, 1, 2, 8)), random.randint(0, len(other))
            replacements = (
                "",
                random.choice(_CHARACTERS),
                other[other_start : other_start + random.randint(1, 20)],
                "".join(random.sample(other.split() or [""], 1)) + " ",
                text[start:end] * random.randint(2, 40),
            )
            text = text[:start] + random.choice(replacements) + text[end:]
        return text[:_MAX_LENGTH]


def _raise_timeout(*_: object) -> None:
    raise InputTimeout(f"one input took more than {_TIMEOUT_SECONDS} s of CPU time")
