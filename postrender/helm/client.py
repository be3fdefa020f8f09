"""The helm program, version 3 or 4."""

import json
import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
lazy from pathlib import Path

from postrender.core.errors import MissingProgramError
from postrender.tools import process
from postrender.tools.watchdog import kill_if_orphaned

_LOG_PREFIX = r"[IWE]\d{4} [\d:.]+ +\d+ \S+\] |(?:time=\S+ )?level=\w+ msg=|(?:[\d/]+ [\d:]+ )?\w+\.go:\d+: "
# Prefixes of the variables that change what Helm does or prints. With HELM_DEBUG, for example, it prints Secrets
# beside its errors. The others select the cluster, credentials, storage and rate limits, or belong to a plugin.
_PREFERENCE_VARIABLES = (
    "HELM_COLOR",
    "HELM_DEBUG",
    "HELM_EXPERIMENTAL_",
    "HELM_MAX_HISTORY",
    "HELM_NO_PLUGINS",
    "HELM_PPROF_",
)
# An orphaned Helm would continue to change the release after our lock has expired.
_MUTATING_COMMANDS = ("upgrade", "rollback", "uninstall")
_VERSION_ARGUMENTS = ("version", "--short")


def parse_warnings(stderr: str) -> list[str]:
    """Return the warnings in the `stderr` of a successful helm, the API server's too, without log prefixes."""
    warnings = []
    for line in stderr.splitlines():
        is_info = re.match(r"I\d{4} |(?:time=\S+ )?level=(?:INFO|DEBUG) |Pulled: |Digest: ", line)
        if line.strip() and (not is_info or "warning" in line.lower()):
            text = re.sub(f"^(?:{_LOG_PREFIX})", "", line)
            if quoted := re.fullmatch(r'"((?:\\.|[^\\"])*)"(.*)', text):
                text = re.sub(r'\\([\\"])', r"\1", quoted[1]) + quoted[2]
            warnings.append(re.sub(r"(?i)^warning: ", "", text))
    return list(dict.fromkeys(warnings))


def get_capability_flags(kube_version: str, api_versions: Sequence[str]) -> list[str]:
    """Return the flags that describe the target cluster to `helm template`."""
    version = [f"--kube-version={kube_version}"] if kube_version else []
    return [*version, *(f"--api-versions={api}" for api in api_versions)]


def prestart_version_query() -> AbstractContextManager[None]:
    """Start the process that the next `Helm.version` reads. A missing Helm is reported only when it is used."""
    try:
        return Helm().prestart(*_VERSION_ARGUMENTS)
    except MissingProgramError:
        return nullcontext()


def _create_environment(overrides: Mapping[str, str]) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_PREFERENCE_VARIABLES)}
    environment |= {"NO_COLOR": "1", **overrides}
    # To ignore a limit above Helm's default of 10 (0 is unlimited) would delete revisions that the user keeps.
    if (max_history := os.environ.get("HELM_MAX_HISTORY", "")).isdecimal() and not 0 < int(max_history) <= 10:
        environment["HELM_MAX_HISTORY"] = max_history
    return environment


class Helm:
    def __init__(self, command: str = "") -> None:
        program = command or os.environ.get("HELM_BIN")
        if program and not shutil.which(program):
            setting = "--helm-command" if command else "HELM_BIN"
            raise MissingProgramError(
                f"{setting} is {program}, which is not a program; correct it, or unset it to use PATH"
            )
        self._program = process.find_program(program or "helm", "or set HELM_BIN")

    def run(
        self,
        *arguments: str,
        stdin: str = "",
        env: Mapping[str, str] | None = None,
        grace_seconds: float = 5,
        on_stderr: Callable[[str], object] | None = None,
        timeout: float | None = None,
    ) -> str:
        if "--skip-schema-validation" in arguments:
            self.require_version((3, 16, 0), "`disableSchemaValidation`")
        with kill_if_orphaned() if arguments[0] in _MUTATING_COMMANDS else nullcontext() as on_start:
            command = [self._program, *arguments]
            return process.run_program(
                command,
                stdin,
                _create_environment(env or {}),
                timeout,
                grace_seconds=grace_seconds,
                on_stderr=on_stderr,
                on_start=on_start,
            )

    def prestart(self, *arguments: str) -> AbstractContextManager[None]:
        """Start Helm for the next `run` of `arguments`, which must change nothing."""
        return process.prestart_program([self._program, *arguments], _create_environment({}))

    @cached_property
    def version(self) -> tuple[int, ...]:
        match = re.match(r"v?([34])\.(\d+)(?:\.(\d+))?", self.run(*_VERSION_ARGUMENTS))
        if not match:
            raise MissingProgramError(f"{self._program} is neither Helm 3 nor Helm 4")
        return tuple(map(int, match.groups("0")))

    @property
    def major(self) -> int:
        return self.version[0]

    def require_version(self, minimum_version: tuple[int, ...], purpose: str) -> None:
        if self.version < minimum_version:
            expected, actual = (".".join(map(str, version)) for version in (minimum_version, self.version))
            raise MissingProgramError(
                f"{purpose} needs Helm {expected} or later, but {self._program} is {actual}; "
                "upgrade it, or set HELM_BIN"
            )

    @cached_property
    def settings(self) -> dict[str, str]:
        """The variables that `helm env` prints."""
        return dict(re.findall(r'(?m)^(HELM_\w+)="(.*)"$', self.run("env")))

    @property
    def plugin_directories(self) -> str:
        return self.settings["HELM_PLUGINS"]

    def find_repository_name(self, url: str) -> str | None:
        """Return the name under which the user has added the repository `url` to Helm, or None."""
        try:
            repositories = json.loads(self.run("repo", "list", "--output=json"))
        except process.ProgramError:
            return None  # Helm 3 fails when there is none.
        return next((entry["name"] for entry in repositories if entry["url"].rstrip("/") == url.rstrip("/")), None)

    def find_highest_version(self, versions: Sequence[str], constraint: str, directory: Path) -> str | None:
        """Return the highest of `versions` in the range `constraint`, using Helm, which has Flux's semver library."""
        entries = [{"apiVersion": "v2", "name": "tags", "version": version} for version in versions]
        (directory / "git-index.yaml").write_text(json.dumps({"apiVersion": "v1", "entries": {"tags": entries}}))
        (directory / "repositories.yaml").write_text(json.dumps({"repositories": [{"name": "git", "url": "none"}]}))
        flags = f"--repository-cache={directory}", f"--repository-config={directory / 'repositories.yaml'}"
        results = json.loads(self.run("search", "repo", "git/tags", f"--version={constraint}", "--output=json", *flags))
        return results[0]["version"] if results else None
