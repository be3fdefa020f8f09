"""`postrender install-plugin`."""

import json
import os
import shlex
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from pathlib import Path

import postrender
from postrender.cli import helm_command
from postrender.cli.streams import write_stdout
from postrender.core.errors import ConflictError, MissingProgramError
from postrender.helm.client import Helm
from postrender.yamltree.emit import emit_yaml
from postrender.yamltree.types import Map

USAGE = ("",)
DESCRIPTION = "Register postrender as a Helm 4 plugin, for `--post-renderer postrender` and `helm postrender ...`."
EXAMPLE = "postrender install-plugin"

_NAME = "postrender"
_GENERATED_HEADER = "# Written by `postrender install-plugin`.\n"
_REMOVE_COMMAND = f'rm -rf "$(dirname "$HELM_PLUGIN_DIR")/{helm_command.PLUGIN}"'


def add_arguments(parser: ArgumentParser) -> None:
    # For the hook of `helm plugin install`, which has installed the post-renderer plugin but not the CLI plugin.
    parser.add_argument("--helm-hook", action="store_true", help=SUPPRESS)


def run(options: Namespace) -> int:
    if options.helm_hook:
        plugin_directory = Path(os.environ["HELM_PLUGIN_DIR"])
        _write_cli_plugin(plugin_directory.parent, [str(plugin_directory / "bin" / "postrender")])
        return 0
    helm = Helm()
    if helm.major == 3:
        raise MissingProgramError(
            "this is Helm 3, which needs no plugin and would be broken by this one: it finds "
            "`--post-renderer postrender` on PATH. Set HELM_BIN to register with a Helm 4"
        )
    install_directory = Path(helm.plugin_directories.split(os.pathsep)[0])
    for plugins_directory in helm.plugin_directories.split(os.pathsep):
        for manifest in Path(plugins_directory).glob("*/plugin.yaml"):
            text = manifest.read_text(errors="replace")
            is_generated = text.startswith(_GENERATED_HEADER) and manifest.parent.parent == install_directory
            if not is_generated and (
                f"name: {_NAME}" in text.splitlines() or manifest.parent == install_directory / _NAME
            ):
                raise ConflictError(
                    f"{manifest.parent} is already installed; run `helm plugin uninstall {_NAME}` first"
                )
    # The package's parent directory replaces the working directory on the import path.
    import_path = json.dumps(str(Path(postrender.__file__).resolve().parent.parent), ensure_ascii=False)
    command = [
        sys.executable,
        "-c",
        f"import sys; sys.path[0] = {import_path}; from postrender.cli import main; main()",
    ]
    hooks = {"delete": [{"command": "sh", "args": ["-c", _REMOVE_COMMAND]}]}
    _write_plugin(install_directory / _NAME, command, {"type": "postrenderer/v1"}, {"platformHooks": hooks})
    _write_cli_plugin(install_directory, command)
    write_stdout(f"Registered `--post-renderer {_NAME}` and `helm {_NAME}` in {install_directory}\n")
    return 0


def _write_cli_plugin(plugins_directory: Path, command: list[str]) -> None:
    """Write the plugin for `helm postrender`, as a plugin has only one type. `usage` starts with the command name."""
    config = {"usage": f"{_NAME} [command]", "shortHelp": "apply a kustomization to manifests, diff and deploy them"}
    _write_plugin(plugins_directory / helm_command.PLUGIN, command, {"type": "cli/v1", "config": config}, {})


def _write_plugin(directory: Path, command: list[str], fields: Map, runtime: Map) -> None:
    """Write a plugin that runs `command` to `directory`. `fields` and `runtime` extend its plugin.yaml."""
    directory.mkdir(parents=True, exist_ok=True)
    # Helm splits and expands a command, so paths go into a script.
    script = directory / "run"
    script.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    script.chmod(0o755)
    manifest = {"apiVersion": "v1", "name": directory.name, "version": postrender.__version__, **fields}
    runtime = {"platformCommand": [{"command": "${HELM_PLUGIN_DIR}/run"}], **runtime}
    (directory / "plugin.yaml").write_text(
        _GENERATED_HEADER + emit_yaml({**manifest, "runtime": "subprocess", "runtimeConfig": runtime})
    )
