"""Finding the configs, and running them on stdin."""

lazy from collections.abc import Sequence

from postrender.cli.streams import read_stdin, write_stdout
from postrender.config import discovery
from postrender.config.raw_config import POSTRENDER_CONFIG_NAME
from postrender.config.settings import Settings
from postrender.core.errors import UsageError
from postrender.engine import pipeline
from postrender.manifest import stream
lazy from postrender.config.pipe_through import PipeThrough
lazy from postrender.config.raw_config import RawConfig


def load_configs_or_default(sources: Sequence[str | PipeThrough], settings: Settings) -> list[RawConfig]:
    """Return the configs for `sources`. If none is a path, the default configs, if any, precede the commands."""
    has_path = any(isinstance(source, str) for source in sources)
    default_configs = [] if has_path else discovery.load_default_configs(settings.is_restricted)
    return default_configs + discovery.load_configs(sources, settings.is_restricted)


def read_stdin_and_configs(
    sources: Sequence[str | PipeThrough], settings: Settings, needs_config: bool = True
) -> tuple[stream.Stream, list[RawConfig]]:
    """Return the input stream and the configs. With `needs_config`, raise if nothing would be changed."""
    configs = load_configs_or_default(sources, settings)
    if needs_config and not configs and not settings.requests_changes:
        raise UsageError(
            f"nothing to do: give a config with -f or $POSTRENDER_CONFIG, put {POSTRENDER_CONFIG_NAME} or "
            "kustomization.yaml in this directory, or use --patch, --image or --mirror"
        )
    manifests = stream.parse_stream(read_stdin(settings.stdin_as), settings.stdin_as)
    if needs_config and not configs:
        settings.raise_if_variables_unused(manifests.resources)
    return manifests, configs


def filter_stdin(sources: Sequence[str | PipeThrough], settings: Settings) -> int:
    """Apply the configs for `sources` to stdin, write the result to stdout, and return the exit status."""
    write_stdout(
        *pipeline.render_stream(
            *read_stdin_and_configs(sources, settings), settings.replace(operation="filter")
        ).to_chunks()
    )
    return 0
