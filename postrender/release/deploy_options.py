"""The options of a deploy."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class DeployOptions:
    version: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    timeout: str = ""
    history_max: int | None = None
    no_config: bool = False
    allow_unpatched_hooks: bool = False
    force_conflicts: bool = False
    server_side: bool | None = None
    """Whether Helm uses server-side apply. None selects Helm's default."""
    waits: bool = True
    wait_strategy: str = ""
    takes_ownership: bool = False
    reuses_values: bool = False
    creates_namespace: bool = True
    extra_flags: tuple[str, ...] = ()
    rollback_flags: tuple[str, ...] = ()
    repository_url: str = ""
    no_pipe_through: bool = False

    def to_chart_flags(self) -> list[str]:
        """Return the flags that select the chart."""
        values_by_flag = {"--version": self.version, "--repo": self.repository_url}
        return [f"{flag}={value}" for flag, value in values_by_flag.items() if value]

    def to_flags(self) -> list[str]:
        """Return the flags of `helm upgrade` that a dry run shares with the real run."""
        values_by_flag = {"--timeout": self.timeout, "--history-max": self.history_max}
        flags = [f"{flag}={value}" for flag, value in values_by_flag.items() if value not in ("", None)]
        flags += [f"--labels={key}={value}" for key, value in self.labels.items()]
        flags += [] if self.server_side is None else [f"--server-side={str(self.server_side).lower()}"]
        flags += ["--take-ownership"] if self.takes_ownership else []
        return [*flags, "--reuse-values" if self.reuses_values else "--reset-values", *self.extra_flags]
