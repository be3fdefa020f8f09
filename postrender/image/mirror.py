"""Mirror rules, which map an image's repository to a repository in a mirror."""

from postrender.core.errors import ConfigError, find_closest_matches, warn
from postrender.core.origin import Origin
from postrender.image import reference


class MirrorRules:
    def __init__(self) -> None:
        self._rules: dict[str, tuple[str, Origin]] = {}
        self.destinations: set[str] = set()

    def add(self, source: str, destination: str, origin: Origin) -> None:
        source, destination = source.rstrip("/"), destination.rstrip("/")
        prefixes = {source} if source == "*" else reference.expand_prefix(source, "`from`")
        reference.expand_prefix(destination, "`to`")
        self.destinations.add(reference.canonicalize_prefix(destination))
        for prefix in prefixes:
            if self._rules.setdefault(prefix, (destination, origin))[0] != destination:
                raise ConfigError(f"{source!r} already has another mirror, at {self._rules[prefix][1]}")

    def rewrite_name(self, name: str) -> tuple[str, Origin] | None:
        """Return the mirrored name of the repository `name` and the rule's origin, or None if `name` is unchanged."""
        prefix = canonical_name = reference.canonicalize_name(name)
        rule = None
        while prefix:
            # An image that is already in a mirror is unchanged, so that the rules are idempotent.
            if prefix in self.destinations:
                return None
            if rule is None and prefix in self._rules:
                destination, origin = self._rules[prefix]
                rule = destination + canonical_name[len(prefix) :], origin
            prefix = prefix.rpartition("/")[0]
        if rule is None and "*" in self._rules:
            destination, origin = self._rules["*"]
            # A path cannot contain uppercase letters, a port's colon, or the brackets of an IPv6 address.
            host, _, path = canonical_name.lower().partition("/")
            return f"{destination}/{'-'.join(part.strip('[]') or '0' for part in host.split(':'))}/{path}", origin
        return rule

    def find_misspelled_registries(self, used_registries: set[str]) -> list[str]:
        """Return a warning for each rule whose host is not in `used_registries` but resembles one without a rule."""
        origins_by_host = {prefix.partition("/")[0]: origin for prefix, (_, origin) in self._rules.items()}
        unmirrored_hosts = (
            used_registries - origins_by_host.keys() - {prefix.partition("/")[0] for prefix in self.destinations}
        )
        return [
            f"{origin}: no image is on {host}; did you mean {closest_match}?"
            for host, origin in origins_by_host.items()
            if unmirrored_hosts and host != "*" and host not in used_registries
            for closest_match in find_closest_matches(host, unmirrored_hosts, cutoff=0.85)
        ]


class MirrorHistory:
    """The source repository of each image that a run has mirrored."""

    def __init__(self) -> None:
        self._sources: dict[str, str] = {}
        self.destinations: set[str] = set()
        """The canonical `to` prefix of each rule that ran."""

    def record_mirroring(self, image: str, mirrored_image: str) -> None:
        source = reference.canonicalize_name(self.get_source(image))
        if (
            self._sources.get(mirrored_image, source) != source
            and mirrored_image != reference.split_reference(mirrored_image)[0]
        ):
            warn(
                "invalid-config",
                f"{source} and {self._sources[mirrored_image]} both move to {mirrored_image}; "
                "if they differ, give each its own `to`",
            )
        self._sources.update(dict.fromkeys(_get_lookup_keys(mirrored_image), source))

    def is_in_mirror(self, name: str) -> bool:
        """Return True if the repository `name` is under a rule's destination, whether or not a rule rewrote it."""
        return any(f"{reference.canonicalize_name(name)}/".startswith(f"{prefix}/") for prefix in self.destinations)

    def get_source(self, image: str) -> str:
        """Return the source repository of `image`, or its own repository if `image` was not mirrored.

        A later step may have added a digest or changed the tag, so less specific keys are tried too.
        """
        lookup_keys = _get_lookup_keys(image)
        return next((self._sources[key] for key in lookup_keys if key in self._sources), lookup_keys[-1])


def _get_lookup_keys(image: str) -> tuple[str, str, str]:
    name, tag, _ = reference.split_reference(image)
    return image, reference.join_reference(name, tag, ""), name
