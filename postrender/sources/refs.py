"""Typed requests for remote content. The downloaders read these, and never a Flux object's spec."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class GitRef:
    """A revision of a git repository. The first of `commit`, `name`, `semver`, `tag` and `branch` that is set wins."""

    url: str
    commit: str = ""
    name: str = ""
    semver: str = ""
    tag: str = ""
    branch: str = ""
    recurse_submodules: bool = False


@dataclass(frozen=True)
class OciRef:
    """An artifact in a registry. The first of `digest`, `semver` and `tag` that is set applies."""

    url: str
    digest: str = ""
    semver: str = ""
    semver_filter: str = ""
    tag: str = ""
    media_type: str = ""
    """The media type of the layer to use. If it is empty, the first layer is used."""
    is_copied: bool = False
    """The layer is used as it is, instead of being extracted and filtered by `ignore`."""
    ignore: str = ""
    is_insecure: bool = False

    @property
    def cache_key(self) -> tuple[str, ...]:
        selector = (self.digest, "", "", "") if self.digest else ("", self.semver, self.semver_filter, "")
        selector = selector if self.digest or self.semver else ("", "", "", self.tag or "latest")
        operation = ("copy",) if self.is_copied else ("extract", self.ignore)
        return "OCIRepository", self.url, *selector, self.media_type, *operation


@dataclass(frozen=True)
class ChartRef:
    """A chart in a Helm repository, over HTTP or OCI. `version` may be a range."""

    url: str
    name: str
    version: str
    is_insecure: bool = False
    needs_credentials: bool = False
    """The credentials and TLS settings of `helm repo add` are used, if the user has added `url`."""
    allows_two_part_versions: bool = False
    """A range may select a version such as 1.2, as it does in Helm and not in Flux."""

    @property
    def cache_key(self) -> tuple[str, ...]:
        return "HelmRepository", re.sub(r"://[^/]*@", "://", self.url.rstrip("/"), count=1), self.name, self.version
