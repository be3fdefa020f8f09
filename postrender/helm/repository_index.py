"""The index of a Helm repository, which is downloaded once and then serves any number of `helm pull` commands."""

import json
import mmap
import re
import tempfile
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

from postrender.core import limits
from postrender.core.errors import DownloadError
from postrender.core.file_io import read_bytes
from postrender.helm.client import Helm
from postrender.tools.process import ProgramError
from postrender.tools.urls import redact_url
lazy from postrender.oci.transport import ServerUnavailableError

# Go's messages for a server that cannot be reached, the statuses of an overloaded server, and our own timeout.
_UNAVAILABLE_PATTERN = (
    r"dial tcp|connection reset|i/o timeout|handshake timeout|Client\.Timeout|: (?:unexpected )?EOF$"
    r"| : (?:429|50[234]) |did not finish within"
)


class RepositoryIndex:
    """The index of the repository at `url`, stored in `directory`.

    `added_name` is the name under which the user has added `url` to Helm. It selects that entry's credentials and
    TLS settings. Without it, the user's repository config is not read.
    """

    def __init__(self, helm: Helm, url: str, directory: Path, added_name: str | None) -> None:
        self._helm = helm
        self._directory = directory
        self._name = added_name or "repository"
        self._config = "" if added_name else json.dumps({"repositories": [{"name": self._name, "url": url}]})

    def download(self) -> None:
        try:
            output = self._run_helm(self._directory, "repo", "update", "--", self._name)
        except ProgramError as error:
            output = error.stdout
            if "\n\t" not in output:
                raise (
                    ServerUnavailableError(str(error)) if re.search(_UNAVAILABLE_PATTERN, str(error)) else error
                ) from None
        # Helm prints the reason for a failure on stdout, in an indented line, and Helm 3 then exits with status 0.
        if "\n\t" in output:
            reason = output.partition("\n\t")[2].partition("\n")[0]
            error_class = ServerUnavailableError if re.search(_UNAVAILABLE_PATTERN, reason) else DownloadError
            raise error_class(f"cannot download the repository's index: {redact_url(reason)}")

    def lists_archive(self, archive: bytes) -> bool:
        """Return True if the index has the digest of `archive`. The index is not parsed, as it may be very large."""
        with (
            open(self._directory / f"{self._name}-index.yaml", "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            return content.find(sha256(archive).hexdigest().encode()) >= 0

    def pull_chart(self, chart: str, version: str, directory: Path) -> bytes:
        """Return the archive of `chart`. `directory` is an empty directory for this call."""
        (destination := directory / "pulled").mkdir()
        flags = (f"--destination={destination}", f"--version={version}")
        try:
            self._run_helm(directory, "pull", *flags, "--", f"{self._name}/{quote(chart)}")
        except ProgramError as error:
            raise error.redact(lambda text: text.replace(". (try 'helm repo update')", "")) from None
        return read_bytes(str(next(destination.iterdir())), f"the chart {chart}")

    def list_versions(self, chart: str, constraint: str, directory: Path) -> list[str]:
        """Return the versions of `chart` in the range `constraint`, the highest first."""
        name, flags = f"{self._name}/{chart}", ("--versions", f"--version={constraint}", "--output=json")
        results = json.loads(self._run_helm(directory, "search", "repo", *flags, "--", name))
        return [result["version"] for result in results if result["name"] == name]

    def _run_helm(self, temporary_directory: Path, *arguments: str) -> str:
        environment = {
            "TMPDIR": str(temporary_directory),
            "HELM_CONTENT_CACHE": str(temporary_directory / "content"),
            "HELM_REPOSITORY_CACHE": str(self._directory),
        }
        # The URL may contain a password, so this file is private and exists only while Helm runs.
        with tempfile.NamedTemporaryFile("w", dir=temporary_directory, suffix=".yaml") as config_file:
            if self._config:
                print(self._config, file=config_file, flush=True)
                environment |= {"HELM_CACHE_HOME": str(temporary_directory), "HELM_REPOSITORY_CONFIG": config_file.name}
            return self._helm.run(*arguments, env=environment, timeout=limits.DOWNLOAD_TIMEOUT_SECONDS)
