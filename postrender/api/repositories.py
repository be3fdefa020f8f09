"""`template`, the library's form of `postrender template`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
lazy from typing import Unpack

from postrender.api.builds import Options, StrPath, create_settings
from postrender.api.warning_options import WarningOptions, accept_warning_options
from postrender.flux import repository_template
from postrender.flux.repository_options import RepositoryOptions
from postrender.flux.resource_sets.input_files import read_input_files
from postrender.flux.workspace import Workspace
from postrender.manifest import stream


class FluxOptions(WarningOptions, total=False):
    """The keyword options for a Flux repository. Each is the command-line option of the same name."""

    sources: Mapping[str, StrPath]
    inputs: Mapping[str, StrPath]
    stand_ins: bool
    namespace: str
    variables: Mapping[str, str | int | float | bool]
    objects: Sequence[StrPath]
    allow_unmatched: bool
    allow_unset: bool
    no_validate: bool
    kube_version: str
    enable_helm: bool
    decrypt: bool


@dataclass(frozen=True)
class Part:
    """A rendered Kustomization or HelmRelease. `name` and `owner` have the form `NAMESPACE/NAME`."""

    kind: str
    name: str
    source: str
    path: str
    owner: str
    manifests: str


@dataclass(frozen=True)
class Template:
    parts: tuple[Part, ...]
    failures: tuple[str, ...]
    """With `keep_going`, a message for each part that failed."""

    def to_yaml(self) -> str:
        return stream.join_streams(part.manifests for part in self.parts if part.manifests)


@accept_warning_options
def template(
    path: StrPath,
    *other_paths: StrPath,
    all: bool = False,
    no_charts: bool = False,
    release: str = "",
    chart: StrPath = "",
    api_versions: Sequence[str] = (),
    keep_going: bool = False,
    **options: Unpack[FluxOptions],
) -> Template:
    """Render the Flux repository whose entry paths are `path` and `other_paths`."""
    template_options = repository_template.TemplateOptions(
        all or no_charts, not no_charts, release, os.fspath(chart), options.get("kube_version", ""), api_versions
    )
    with Workspace() as workspace:
        repository = workspace.load_repository(create_repository_options([path, *other_paths], options))
        parts, failures = repository_template.render_repository(workspace, repository, template_options)
    if not keep_going:
        repository_template.raise_if_failures(failures)
    texts = [stream.format_stream(stream.Stream(part.resources)) if part.resources else "" for part in parts]
    return Template(
        tuple(
            Part(part.kind, part.name, part.source, part.path, part.owner, text)
            for part, text in zip(parts, texts, strict=True)
        ),
        tuple(part.error for part in failures),
    )


def create_repository_options(paths: Sequence[StrPath], options: FluxOptions) -> RepositoryOptions:
    for name in options.keys() - FluxOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {name!r}")
    build_options: Options = {name: value for name, value in options.items() if name in Options.__annotations__}  # type: ignore[assignment]
    sources = {name: os.fspath(target) for name, target in options.get("sources", {}).items()}
    stand_ins, namespace = options.get("stand_ins", False), options.get("namespace", "")
    input_paths = ((name, os.fspath(path)) for name, path in options.get("inputs", {}).items())
    settings = create_settings(build_options)
    settings = settings.replace(provider_inputs=read_input_files(input_paths, settings.decryptor))
    return RepositoryOptions([os.fspath(path) for path in paths], settings, sources, stand_ins, namespace)
