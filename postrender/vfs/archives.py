"""Gzipped tar archives, as mappings of paths to contents."""

import gzip
import io
import posixpath
import tarfile
import zlib
from collections.abc import Mapping

from postrender.core.errors import InputError, escape_control_characters
from postrender.core.file_io import read_with_limit


def unpack_archive(archive: bytes) -> dict[str, bytes]:
    """Return the regular files in `archive`, by path. Symlinks are skipped, as in Flux."""
    try:
        data = read_with_limit(io.BufferedReader(gzip.GzipFile(fileobj=io.BytesIO(archive))), "the unpacked archive")
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as tar:
            members = [member for member in tar if not member.isdir() and not member.issym()]
            # tarfile takes a damaged header for the end.
            if any(data[tar.offset : tar.offset + tarfile.BLOCKSIZE]):
                raise tarfile.ReadError
    except OSError, EOFError, ValueError, RecursionError, zlib.error, tarfile.TarError:
        raise InputError("it is not a whole .tar.gz archive; pack it again") from None
    return {_validate_member(member): data[member.offset_data : member.offset_data + member.size] for member in members}


def _validate_member(member: tarfile.TarInfo) -> str:
    path = posixpath.normpath(member.name)
    if path.partition("/")[0] in ("", ".", "..") or "\0" in path:
        raise InputError(f"the path {escape_control_characters(member.name)} leaves its archive; pack it again")
    if not member.isreg() or member.issparse():
        raise InputError(
            f"{escape_control_characters(path)} in the archive is not a regular file; pack it again without that"
        )
    return path


def pack_archive(files: Mapping[str, bytes]) -> bytes:
    """Return a reproducible archive of `files`."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as tar:
        for path, content in files.items():
            member = tarfile.TarInfo(path)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return gzip.compress(data.getvalue(), compresslevel=1, mtime=0)
