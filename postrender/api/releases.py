"""`Release`, the library's form of `postrender deploy` and `postrender uninstall`."""

import copy
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any
lazy from typing import Unpack

from postrender.api.builds import ConfigFiles, ConfigLike, Options, StrPath, create_settings, load_config_argument
from postrender.api.warning_options import WarningOptions, create_warning_scope, pop_warning_options
from postrender.comparison.operations import DiffOptions
from postrender.helm.client import Helm
from postrender.helm.values.layers import Assignments, SetFile, SetJson, SetString, Values, ValuesText, apply_layers
from postrender.helm.values.layers import Layer as TypedLayer
from postrender.release.canary_errors import redact_errors
from postrender.release.deploy_options import DeployOptions
from postrender.release.deployment import Deployed, Deployment
from postrender.release.post_renderer import raise_if_values_files
from postrender.release.preview import preview_deployment
from postrender.release.uninstall import uninstall_release
from postrender.tools.cluster_target import Cluster
lazy from postrender.core.warning_scope import WarningScope

__all__ = ["Cluster", "Deployed", "Release", "SetFile", "SetJson", "SetString"]

type Layer = Mapping[str, Any] | str | os.PathLike[str] | Assignments
"""A mapping, YAML text, assignments such as `a.b=c`, a values file's `Path`, `SetString`, `SetJson` or `SetFile`."""


class Release:
    """A Helm release that is post-rendered with `config`, if there is one."""

    def __init__(
        self,
        name: str,
        chart: StrPath,
        config: ConfigLike | None = None,
        *,
        files: ConfigFiles | None = None,
        values: Layer | Sequence[Layer] | None = None,
        version: str = "",
        repo: str = "",
        cluster: Cluster | None = None,
        from_cluster: bool = False,
        **options: Unpack[Options],
    ) -> None:
        self.name = name
        self.chart = chart
        self.config = config
        self._files = files
        self.version = version
        self.repo = repo
        self.cluster = cluster or Cluster()
        self._warning_options = pop_warning_options(options)
        with create_warning_scope(self._warning_options):
            self._settings = create_settings(options, self.cluster if from_cluster else None)
            self._values = self._merge_layers({}, [values])

    @property
    def values(self) -> Values:
        """A copy of the values: the constructor's, merged with the layers of each successful deploy."""
        return copy.deepcopy(self._values)

    def deploy(
        self,
        *layers: Layer,
        labels: Mapping[str, str] | None = None,
        timeout: str = "",
        history_max: int | None = None,
        force_conflicts: bool = False,
        no_hooks: bool = False,
        no_config: bool = False,
        no_pipe_through: bool = False,
        allow_unpatched_hooks: bool = False,
        **warning_options: Unpack[WarningOptions],
    ) -> Deployed:
        """Install or upgrade with `layers` merged over `values`. A failure changes neither the release nor `values`."""
        options = DeployOptions(
            self.version,
            labels or {},
            timeout,
            history_max,
            no_config,
            allow_unpatched_hooks,
            force_conflicts,
            no_pipe_through=no_pipe_through,
        )
        with self._create_warning_scope(warning_options):
            deployment = self._create_deployment(layers, options, no_hooks)
            with redact_errors(deployment):
                deployed = deployment.deploy()
            self._values = deployment.values
        return deployed

    def diff(
        self,
        *layers: Layer,
        full: bool = False,
        ignore: Sequence[str] = (),
        show_secrets: bool = False,
        force_conflicts: bool = False,
        no_hooks: bool = False,
        no_config: bool = False,
        no_pipe_through: bool = False,
        allow_unpatched_hooks: bool = False,
        **warning_options: Unpack[WarningOptions],
    ) -> str:
        """Return the changes that `deploy` would make with `layers`, as `postrender deploy --dry-run` prints them."""
        options = DeployOptions(
            self.version,
            no_config=no_config,
            no_pipe_through=no_pipe_through,
            allow_unpatched_hooks=allow_unpatched_hooks,
            force_conflicts=force_conflicts,
        )
        diff_options = DiffOptions(full, ignore, show_secrets, self._settings.kube_version)
        with self._create_warning_scope(warning_options):
            deployment = self._create_deployment(layers, options, no_hooks)
            with redact_errors(deployment):
                return preview_deployment(deployment, diff_options).format_text()

    def uninstall(self, timeout: str = "", **warning_options: Unpack[WarningOptions]) -> None:
        with self._create_warning_scope(warning_options):
            uninstall_release(Helm(), self.name, self.cluster, timeout)

    def _create_warning_scope(self, options: WarningOptions) -> WarningScope:
        """Return the scope of one method call, whose `options` override those of the constructor."""
        return create_warning_scope(self._warning_options | options)

    def _create_deployment(self, layers: Sequence[Layer], options: DeployOptions, no_hooks: bool) -> Deployment:
        options = replace(options, repository_url=self.repo, extra_flags=("--no-hooks",) if no_hooks else ())
        config_items = self.config if isinstance(self.config, (list, tuple)) else [self.config]
        paths = [os.fspath(item) for item in config_items if isinstance(item, (str, os.PathLike))]
        raise_if_values_files([path for path in paths if "\n" not in path], "pass its Path as `values`")
        values, configs = (
            self._merge_layers(self.values, layers),
            load_config_argument(self.config, self._settings, self._files),
        )
        return Deployment.from_chart(
            self.name, os.fspath(self.chart), self.cluster, values, configs, self._settings, options
        )

    def _merge_layers(self, values: Values, layers: Sequence[Layer | Sequence[Layer] | None]) -> Values:
        decryptor = self._settings.decryptor
        return apply_layers(
            values, _classify_layers(layers), lambda: Helm().major, decryptor.decrypt_text if decryptor else None
        )


def _classify_layers(layers: Sequence[Layer | Sequence[Layer] | None]) -> Iterator[TypedLayer]:
    """Flatten `layers`, and classify each string as `--set` assignments or as YAML text."""
    for layer in layers:
        if isinstance(layer, str):
            yield Assignments(layer) if re.match(r"[^\s=:#{]+=", layer) else ValuesText(layer, "values")
        elif isinstance(layer, (Mapping, os.PathLike, Assignments)):
            yield layer
        else:
            yield from _classify_layers(layer or ())
