"""The options of `check`."""

lazy from collections.abc import Callable, Mapping, Sequence

lazy from postrender.config.settings import Settings


class CheckOptions:
    """Most arguments are the command-line option of that name."""

    def __init__(
        self,
        settings: Settings,
        *,
        schemas: Sequence[str],
        no_render: bool,
        no_charts: bool,
        sources: Mapping[str, str],
        api_versions: Sequence[str],
        namespace: str,
        on_progress: Callable[[str], None] = lambda _: None,
        worker_count: int = 1,
    ) -> None:
        # A build would stop at its first violation, so the objects are validated after it.
        self.settings = settings.replace(defers_validation=True)
        self.schemas = schemas
        self.no_render = no_render
        self.no_charts = no_charts
        self.sources = sources
        self.api_versions = api_versions
        self.namespace = namespace
        self.on_progress = on_progress
        self.worker_count = worker_count
