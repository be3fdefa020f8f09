"""Reading files and pipes within the input size limit, and converting to and from UTF-8.

`source` is the name of the file or pipe in error messages.
"""

import io
import os
lazy from collections.abc import Iterator
lazy from typing import IO

from postrender.core import limits
from postrender.core.errors import FileAccessError, InputError, LimitError
lazy from postrender.core.errors import PostrenderError
lazy from postrender.core.origin import Origin

KUSTOMIZATION_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_CHUNK_SIZE = 1 << 14


def read_with_limit(file: IO[bytes], source: str) -> bytes:
    data = file.read(limits.MAX_INPUT_BYTES + 1)
    validate_size(data, source)
    return data


def validate_size(data: str | bytes | bytearray, source: str) -> None:
    if len(data) > limits.MAX_INPUT_BYTES:
        raise LimitError(f"{source}: larger than the limit of {limits.MAX_INPUT_BYTES // limits.MIB} MiB").set_location(
            source
        )


def read_bytes(path: str, source: str, missing_error_class: type[PostrenderError] = InputError) -> bytes:
    """Return the content of the file `path`. If there is no such file, raise `missing_error_class`."""
    try:
        with open(path, "rb", buffering=0) as file:
            # `read(limit)` allocates `limit` bytes, which takes longer than reading a small file.
            if 0 < os.fstat(file.fileno()).st_size <= limits.MAX_INPUT_BYTES:
                return file.readall()
            with io.BufferedReader(file) as buffered_file:
                return read_with_limit(buffered_file, source)
    except OSError as error:
        is_missing = isinstance(error, (FileNotFoundError, IsADirectoryError, NotADirectoryError))
        error_class = missing_error_class if is_missing else FileAccessError
        raise error_class(f"cannot read {source}: {error.strerror}").set_location(source) from None


def decode_text(data: str | bytes, source: str) -> str:
    """Return `data` as text without a byte order mark."""
    validate_size(data, source)
    return (data if isinstance(data, str) else decode_chunk(data, source, 1)).removeprefix("\ufeff")


def decode_chunk(data: bytes | memoryview, source: str, first_line: int) -> str:
    """Decode `data`, which starts at line `first_line` of `source`."""
    try:
        return str(data, "utf-8")
    except UnicodeDecodeError as error:
        line = first_line + error.object.count(b"\n", 0, error.start)
        raise InputError(f"{source}:{line}: not UTF-8 text; save it as UTF-8").set_location(
            Origin(source, line)
        ) from None


def encode_chunks(text: str) -> Iterator[bytes]:
    """Yield `text` as UTF-8, in chunks small enough for each to reuse the memory of the previous chunk."""
    return (text[start : start + _CHUNK_SIZE].encode() for start in range(0, len(text), _CHUNK_SIZE))


def read_text(path: str) -> str:
    return decode_text(read_bytes(path, path), path)
