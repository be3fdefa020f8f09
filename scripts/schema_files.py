"""Reading and writing the files of postrender/checks/data, whose format checks/builtin_schemas.py describes."""

import re
from pathlib import Path

from postrender.checks.builtin_schemas import parse_block

type Blocks = dict[str, dict[str, str]]


def read_blocks(path: Path) -> Blocks:
    return {block.partition(":")[0]: parse_block(block) for block in path.read_text().split("\n\n")[1:]}


def format_blocks(comment: str, blocks: Blocks) -> str:
    paragraphs = (
        f"{name}:\n" + "".join(f"  {key}: {value}\n" for key, value in sorted(lines.items()))
        for name, lines in sorted(blocks.items())
    )
    return "\n".join((f"# {comment}\n", *paragraphs))


def get_element_type(notation: str) -> str:
    """Return the type `notation` without the lists and maps around it."""
    return re.sub(r"^(\[.*?\]|\{\})*", "", notation)


def shorten_reference(reference: str) -> str:
    """Return the name in the data files of the OpenAPI definition `reference`."""
    parts = reference.rpartition("/")[2].split(".")
    return ".".join(parts[-2:] if parts[-2] in ("resource", "intstr", "runtime") else parts[-3:])
