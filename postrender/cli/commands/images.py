"""`postrender images`."""

from argparse import ArgumentParser, Namespace
lazy import json

from postrender.cli.options import common_options
from postrender.cli.options.option_groups import Option, add_options
from postrender.cli.run_filter import read_stdin_and_configs
from postrender.cli.streams import show_progress, write_stdout
from postrender.core.errors import UsageError, escape_control_characters
from postrender.engine import image_inventory

USAGE = ("[options] < MANIFESTS",)
DESCRIPTION = """List the container images in the manifests on stdin, after applying the config if there is one.
With --lock, also record their digests in the file that the config's imageLock field names."""
EXAMPLE = "helm template web ./chart | postrender images"


def add_arguments(parser: ArgumentParser) -> None:
    add_options(
        parser,
        common_options.create_config_option(),
        common_options.create_output_option(),
        Option.create_flag("--pairs", "print SOURCE DESTINATION for each image that a mirror rewrites"),
        Option.create_flag("--lock", "add the missing digests to the imageLock file"),
        Option.create_flag("--update", "like --lock, but resolve every digest again"),
        Option.create_flag("--from-mirror", "with --lock or --update, resolve digests at the mirrors, not upstream"),
    )
    common_options.add_config_groups(parser)
    common_options.add_cluster_group(parser, common_options.LOOKUP_CLUSTER_TITLE)
    common_options.add_advanced_group(parser)


def run(options: Namespace) -> int:
    if not (options.lock or options.update):
        common_options.raise_if_options_set(options, ["from_mirror"], "requires --lock or --update")
    settings = common_options.create_filter_settings(options)
    manifests, configs = read_stdin_and_configs(options.config, settings, needs_config=False)
    if options.pairs and not configs and not settings.mirrors:
        raise UsageError("--pairs needs mirrors: give a config with -f, or use --mirror")
    if options.lock or options.update:
        try:
            image_inventory.complete_locks(
                manifests, configs, settings, options.update, _show_lookup_progress, options.from_mirror
            )
        finally:
            show_progress("")
    images = image_inventory.list_images(manifests, configs, settings)
    pairs = sorted({item.pair for item in images if item.pair})
    if options.output == "json":
        image_records = [{"image": item.image, "uses": item.uses} for item in images]
        pair_records = [{"source": source, "destination": destination} for source, destination in pairs]
        write_stdout(json.dumps(pair_records if options.pairs else image_records, indent=2) + "\n")
    else:
        lines = map(" ".join, pairs) if options.pairs else (item.image for item in images)
        write_stdout("".join(escape_control_characters(line).replace("\n", "\\n") + "\n" for line in lines))
    return 0


def _show_lookup_progress(resolved_count: int, image_count: int) -> None:
    show_progress(f"looked up {resolved_count} of {image_count} images")
