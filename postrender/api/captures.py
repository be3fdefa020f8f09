"""`capture`."""

lazy from typing import Unpack

from postrender.api.builds import StrPath, read_render_argument
from postrender.api.warning_options import WarningOptions, accept_warning_options, raise_if_unknown_keywords
from postrender.authoring.capture import capture_config
from postrender.config.settings import Settings


@accept_warning_options
def capture(
    original: bytes | StrPath,
    edited: bytes | StrPath,
    *,
    allow_empty: bool = False,
    no_validate: bool = False,
    kube_version: str = "",
    **options: Unpack[WarningOptions],
) -> str:
    """Return the text of a guarded config that turns the render `original` into `edited`.

    Each is a file, a directory, or YAML as bytes or a string with a newline.
    """
    raise_if_unknown_keywords(options)
    settings = Settings(allow_empty=allow_empty, no_validate=no_validate, kube_version=kube_version)
    return capture_config(read_render_argument(original, "original"), read_render_argument(edited, "edited"), settings)
