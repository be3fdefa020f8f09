"""`edit`: opening a config's result in an editor, and appending the captured entries to the config's file."""

import os

from postrender.authoring.capture import Capture
from postrender.authoring.config_files import FileChange, read_exact_text, write_changes
from postrender.authoring.editor import edit_text
from postrender.config.discovery import find_config_file, is_flux_config, parse_config_file
from postrender.config.raw_config import POSTRENDER_CONFIG_NAME, RawConfig
from postrender.config.settings import Settings
from postrender.core.errors import ConfigError, FileAccessError, InputError
from postrender.manifest import stream
from postrender.yamltree.parse import parse_file


class ConfigEditor:
    """The editor of the config at `location`: a file or a directory, or "" for the default config."""

    def __init__(self, location: str, settings: Settings) -> None:
        location = location or os.environ.get("POSTRENDER_CONFIG", "")
        self.path = location
        if not location or os.path.isdir(location):
            self.path = find_config_file(location or ".") or os.path.join(location, POSTRENDER_CONFIG_NAME)
        self._is_discovered = not location and self.path != POSTRENDER_CONFIG_NAME
        self._settings = settings
        self._real_path = os.path.realpath(self.path)
        if not os.path.isdir(os.path.dirname(self._real_path)):
            raise FileAccessError(f"cannot create {self.path}: its directory does not exist")
        self._old_text = read_exact_text(self._real_path, self.path)

    def edit_result(self, manifests: stream.Stream, editor_command: str) -> bool:
        """Let the user edit the config's result for `manifests`. Return True if that changed the config."""
        if not manifests.resources:
            raise InputError("stdin has no objects to edit; did the command before the pipe fail?")
        text = self._old_text or ""
        documents = parse_file(text.removeprefix("\ufeff"), self.path)
        if any(map(is_flux_config, documents)):
            raise ConfigError(f"{self.path} is a Flux object, not a kustomization; name another config with -f")
        # A file with only comments is not yet a config.
        has_fields = bool(documents)
        capture = Capture(manifests, self._settings, text if has_fields else "", self._parse_config)
        header = "" if has_fields or not text else text.removesuffix("\n") + "\n"

        def save_edit(content: bytes, source: str) -> bool:
            if not (edited := stream.parse_stream(content, source).resources):
                raise InputError("the edited file has no objects, so nothing was captured")
            new_text = capture.append_edits(edited)
            if new_text in ("", text):
                return False
            write_changes([FileChange(self._real_path, self.path, self._old_text, header + new_text)])
            return True

        return edit_text(editor_command, stream.format_stream(capture.result), save_edit)

    def _parse_config(self, text: str) -> RawConfig:
        return parse_config_file(text, self.path, self._settings.is_restricted, self._is_discovered)[0]
