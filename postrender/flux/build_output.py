"""What a repository keeps of a build. Two revisions can share it, and a worker process can send it."""

from postrender.config.raw_config import RawConfig
from postrender.config.settings import Settings
from postrender.engine import pipeline
lazy from postrender.config.reader import ParseCache
lazy from postrender.vfs.recording_tree import TreeAccessLog


class BuildOutput:
    def __init__(self, result: pipeline.BuildResult, input_paths: set[str]) -> None:
        self.resources = result.resources
        self.matches = result.context.matches.flux_matches
        self.secrets = result.secrets
        self.input_paths = frozenset(input_paths)
        """The real path of each file that the build read."""
        self.access_log: TreeAccessLog | None = None
        """Every look-up that the build depends on, if another revision may reuse the build."""

    def share_documents(self, cache: ParseCache) -> None:
        """Replace each resource's document with the first equal one in `cache`.

        The output has the leading comments of a `Document` once, so it must not depend on which process parsed a file.
        """
        for resource in self.resources:
            if document := resource.document:
                key = ("document", document.source, document.line, document.text)
                resource.document = cache.setdefault(key, document)


def run_build(config: RawConfig, settings: Settings, cache: ParseCache, input_paths: set[str]) -> BuildOutput:
    """Build `config`, and add the real path of each file that is read to `input_paths`, even if the build fails."""
    output = BuildOutput(pipeline.build_config(config, settings, cache, input_paths), input_paths)
    output.share_documents(cache)
    return output
