"""The cache of charts on disk. An entry is one file: a checksum of its key and content, then the content."""

import json
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256

from postrender.core import limits

# Part of every key. A release that would store other content under the same key must increment it.
_FORMAT_VERSION = 1
_CHECKSUM_BYTES = 32
_ABANDONED_SECONDS = 60


class DiskCache:
    """A cache that is safe to share between threads and processes. Any I/O error is a cache miss.

    A write removes the least recently used entries until the total size is at most `limits.MAX_CACHE_BYTES`.
    """

    def __init__(self) -> None:
        home = os.environ.get("XDG_CACHE_HOME", "")
        home = home if os.path.isabs(home) else os.path.expanduser("~/.cache")
        self._directory = os.path.join(home, "postrender", "charts") if os.path.isabs(home) else os.devnull

    def read(self, key: Sequence[str]) -> bytes | None:
        name = _get_file_name(key)
        with suppress(OSError), open(os.path.join(self._directory, name), "rb") as file:
            checksum, data = file.read(_CHECKSUM_BYTES), file.read(limits.MAX_INPUT_BYTES)
            if checksum == _compute_checksum(name, data):
                with suppress(OSError):
                    os.utime(file.fileno())
                return data
        return None

    def write(self, key: Sequence[str], data: bytes) -> None:
        name, staging_directory = _get_file_name(key), os.path.join(self._directory, "unfinished")
        path = os.path.join(staging_directory, os.urandom(16).hex())
        with suppress(OSError):
            os.makedirs(staging_directory, exist_ok=True)
            _remove_abandoned_files(staging_directory)
            try:
                with open(path, "xb") as file:
                    file.writelines((_compute_checksum(name, data), data))
                os.replace(path, os.path.join(self._directory, name))
            finally:
                with suppress(FileNotFoundError):
                    os.remove(path)
            _evict_entries(self._directory)


def _get_file_name(key: Sequence[str]) -> str:
    return sha256(json.dumps([_FORMAT_VERSION, *key]).encode()).hexdigest()


def _compute_checksum(name: str, data: bytes) -> bytes:
    return sha256(name.encode() + data).digest()


def _evict_entries(directory: str) -> None:
    """Remove the entries beyond the size limit. No lock is needed, as an open file stays readable after removal."""
    entries = []
    for name in filter(re.compile("[0-9a-f]{64}").fullmatch, os.listdir(directory)):
        with suppress(OSError):
            file_status = os.stat(path := os.path.join(directory, name))
            entries.append((file_status.st_mtime_ns, file_status.st_size, path))
    total_bytes = 0
    for _, size, path in sorted(entries, reverse=True):
        total_bytes += size
        if total_bytes > limits.MAX_CACHE_BYTES:
            with suppress(OSError):
                os.remove(path)


def _remove_abandoned_files(directory: str) -> None:
    for name in os.listdir(directory):
        with suppress(OSError):
            if time.time() - os.path.getmtime(path := os.path.join(directory, name)) > _ABANDONED_SECONDS:
                os.remove(path)
