"""`images`, the library's form of `postrender images`."""

lazy from typing import Unpack

from postrender.api.builds import (
    ConfigFiles,
    ConfigLike,
    Options,
    create_settings,
    load_config_argument,
    parse_manifests,
)
from postrender.api.warning_options import accept_warning_options
from postrender.core.errors import UsageError
from postrender.engine import image_inventory
from postrender.engine.image_inventory import Image

__all__ = ["Image", "images"]


@accept_warning_options
def images(
    manifests: str | bytes,
    config: ConfigLike | None = None,
    *,
    files: ConfigFiles | None = None,
    lock: bool = False,
    update: bool = False,
    from_mirror: bool = False,
    **options: Unpack[Options],
) -> list[Image]:
    """Return the images in `manifests` after `config` is applied.

    `lock` first adds the missing digests to the config's `imageLock`, and `update` resolves every digest again.
    With `from_mirror`, both resolve digests at the mirrors, and never contact an upstream registry.
    """
    if from_mirror and not (lock or update):
        raise UsageError("from_mirror=True requires lock=True or update=True")
    settings = create_settings(options)
    input_stream, configs = parse_manifests(manifests, settings.stdin_as), load_config_argument(config, settings, files)
    if lock or update:
        image_inventory.complete_locks(input_stream, configs, settings, update, from_mirror=from_mirror)
    return image_inventory.list_images(input_stream, configs, settings)
