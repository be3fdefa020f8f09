"""Read-only queries of a local git repository. The checkout, its index and its refs stay as they are."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import cached_property
from itertools import batched
from typing import NamedTuple
lazy import tempfile

from postrender.tools.git import prestart_git, run_git
from postrender.tools.process import ProgramError

_SYMLINK_MODE = "120000"
_SUBMODULE_MODE = "160000"
_LIST_FILES = ("ls-files", "-z", "-v", "--stage", "--others", "--exclude-standard")
_LIST_MODIFIED = ("ls-files", "-z", "--modified")
_ENVIRONMENT = {"GIT_LFS_SKIP_SMUDGE": "1"}


class TreeEntry(NamedTuple):
    mode: str
    object_id: str

    @property
    def is_symlink(self) -> bool:
        return self.mode == _SYMLINK_MODE

    @property
    def is_submodule(self) -> bool:
        return self.mode == _SUBMODULE_MODE

    def has_same_content(self, other: TreeEntry) -> bool:
        """Return True if `other` differs in its executable bit at most."""
        return (self.object_id, self.is_symlink) == (other.object_id, other.is_symlink)


class FileListing(NamedTuple):
    entries: dict[str, TreeEntry]
    """The entries of git's index, by path."""
    skipped_paths: set[str]
    """The paths with the skip-worktree bit, which a sparse checkout sets."""
    assumed_unchanged_paths: set[str]
    untracked_paths: set[str]
    """The untracked paths that git does not ignore."""
    nested_repositories: set[str]
    """The untracked directories that are repositories, whose files git does not commit."""


class GitRepository:
    """The repository whose working tree is at `root`. Paths in arguments and results are absolute."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._options = ("--no-optional-locks", "-C", root)
        self._prefix = f"{root.rstrip('/')}/"

    def run(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self._run_binary(*arguments, stdin=stdin))

    def is_shallow(self) -> bool:
        return self.run("rev-parse", "--is-shallow-repository").strip() == "true"

    @contextmanager
    def prestart_listing(self, includes_modified: bool) -> Iterator[None]:
        """Start git now for a call of `list_files` in the block, and optionally for one of `list_modified_paths`."""
        with (
            prestart_git([*self._options, *_LIST_FILES], _ENVIRONMENT),
            prestart_git([*self._options, *_LIST_MODIFIED], _ENVIRONMENT) if includes_modified else nullcontext(),
        ):
            yield

    def list_files(self) -> FileListing:
        listing = FileListing({}, set(), set(), set(), set())
        for record in self._list_records(*_LIST_FILES):
            if not record.startswith("?"):
                fields, _, name = record.partition("\t")
                tag, mode, object_id, _ = fields.split()
                path = self._prefix + name
                listing.entries[path] = TreeEntry(mode, object_id)
                if tag.upper() == "S":
                    listing.skipped_paths.add(path)
                if tag.islower():
                    listing.assumed_unchanged_paths.add(path)
            elif record.endswith("/"):
                listing.nested_repositories.add(self._prefix + record[2:-1])
            else:
                listing.untracked_paths.add(self._prefix + record[2:])
        return listing

    def list_modified_paths(self) -> set[str]:
        """Return the tracked paths whose file differs from the index, or is deleted."""
        return {self._prefix + name for name in self._list_records(*_LIST_MODIFIED)}

    def list_ignored_paths(self, pattern: str) -> list[str]:
        records = self._list_records("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", pattern)
        return [self._prefix + name for name in records]

    def list_tree(self, commit: str) -> dict[str, TreeEntry]:
        records = (record.partition("\t") for record in self._list_records("ls-tree", "-z", "-r", commit))
        return {self._prefix + name: TreeEntry(*fields.split()[::2]) for fields, _, name in records}

    def list_attributes(self, paths: Iterable[str]) -> dict[str, set[str]]:
        """Return the names of the attributes that are set, or have a value, for each of `paths`."""
        attributes: dict[str, set[str]] = {path: set() for path in paths}
        names = os.fsencode("".join(f"{path.removeprefix(self._prefix)}\0" for path in attributes))
        fields = self.run("check-attr", "--all", "-z", "--stdin", stdin=names).split("\0")[:-1]
        for name, attribute, value in batched(fields, 3, strict=True):
            attributes[self._prefix + name].update(() if value == "unset" else (attribute,))
        return attributes

    def convert_to_blob(self, path: str, entry: TreeEntry | None) -> bytes:
        """Return the blob that `git add` would store for the file `path`, whose entry in the index is `entry`."""
        name = path.removeprefix(self._prefix)
        object_directory = os.path.join(self.root, self.run("rev-parse", "--git-path", "objects").removesuffix("\n"))
        with tempfile.TemporaryDirectory(prefix="postrender-") as directory:
            os.makedirs(f"{directory}/objects/info")
            with open(f"{directory}/objects/info/alternates", "wb") as file:
                file.write(os.fsencode(object_directory))
            env = {"GIT_INDEX_FILE": f"{directory}/index", "GIT_OBJECT_DIRECTORY": f"{directory}/objects"}
            settings = (f"core.{key}=false" for key in ("ignoreStat", "safecrlf", "sparseCheckout", "splitIndex"))
            options = [part for setting in settings for part in ("-c", setting)]
            # With `text=auto`, git keeps CRLF if the blob in the index has it.
            cache_info = ("--cacheinfo", f"{entry.mode},{entry.object_id},{name}") if entry else ()
            self._run_binary(*options, "update-index", "--add", *cache_info, "--", name, env=env)
            return self._run_binary(*options, "cat-file", "blob", f":0:{name}", env=env)

    def read_blobs(self, entries: Mapping[str, TreeEntry], applies_filters: bool) -> dict[str, bytes]:
        """Return the content of `entries`. With `applies_filters`, that is what a checkout would write."""
        # With --filters, the size in git's header is that of the unfiltered blob, so a random header delimits them.
        delimiter = os.urandom(16).hex()
        requests = (
            f"{entry.object_id} {'.' if entry.is_symlink else path.removeprefix(self._prefix).replace('\n', ' ')}\n"
            if applies_filters
            else f"{entry.object_id}\n"
            for path, entry in entries.items()
        )
        options = (f"--batch={delimiter}", *(("--filters",) if applies_filters else ()))
        output = self._run_binary("cat-file", *options, stdin=os.fsencode("".join(requests)))
        contents = output.split(f"{delimiter}\n".encode())[1:]
        if len(contents) != len(entries):
            raise ProgramError(f"git: the repository at {self.root} has missing objects; run `git fsck`")
        return {path: content[:-1] for path, content in zip(entries, contents, strict=True)}

    def fetch_missing_blobs(self, commit: str, entries: Iterable[TreeEntry]) -> None:
        """In a partial clone, fetch the missing blobs of `entries` in one batch; git would fetch them one by one."""
        if not (remotes := self._promisor_remotes):
            return
        objects = self.run("rev-list", "--objects", "--no-object-names", "--missing=print", "--no-walk", commit, "--")
        missing_ids = {line[1:] for line in objects.splitlines() if line.startswith("?")}
        if object_ids := sorted(missing_ids.intersection(entry.object_id for entry in entries)):
            # The options of git's own promisor-remote.c.
            options = ("--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none", "--stdin")
            stdin = "\n".join(object_ids).encode()
            self.run("-c", "fetch.negotiationAlgorithm=noop", "fetch", *options, "--", remotes[0], stdin=stdin)

    def find_ignored_paths(self, paths: Iterable[str], ignore_files: Mapping[str, bytes]) -> set[str]:
        """Return the `paths` that git would ignore if `ignore_files` were the only .gitignore files."""
        with tempfile.TemporaryDirectory(prefix="postrender-") as directory:
            for path, content in ignore_files.items():
                copy_path = os.path.normpath(os.path.join(directory, path.removeprefix(self._prefix)))
                if copy_path.startswith(f"{directory}/"):
                    os.makedirs(os.path.dirname(copy_path), exist_ok=True)
                    with open(copy_path, "wb") as file:
                        file.write(content)
            temporary_repository = GitRepository(directory)
            temporary_repository.run("init", "--quiet", "--template=")
            names = os.fsencode("".join(f"./{path.removeprefix(self._prefix)}\0" for path in paths))
            try:
                output = temporary_repository.run("check-ignore", "--no-index", "-z", "--stdin", stdin=names)
            except ProgramError as error:
                if error.status != 1:  # 1 means that no path is ignored.
                    raise
                return set()
        return {self._prefix + name.removeprefix("./") for name in output.split("\0") if name}

    @cached_property
    def _promisor_remotes(self) -> list[str]:
        """The remotes from which a partial clone fetches its missing objects."""
        settings = (record.partition("\n") for record in self._list_records("config", "-z", "--local", "--list"))
        return [
            value if key == "extensions.partialclone" else key.removeprefix("remote.").removesuffix(".promisor")
            for key, _, value in settings
            if key == "extensions.partialclone" or (key.endswith(".promisor") and value == "true")
        ]

    def _list_records(self, *arguments: str) -> list[str]:
        return self.run(*arguments).split("\0")[:-1]

    def _run_binary(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        return run_git([*self._options, *arguments], stdin, _ENVIRONMENT | dict(env or {}))
