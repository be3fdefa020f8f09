"""A HelmRelease's `install` or `upgrade` settings, as options of a deploy.

The defaults are those of helm-controller's internal/action/install.go, upgrade.go and crds.go.
"""

import re
from dataclasses import replace

from postrender.config.schema import MAPPING, ObjectSchema, validate_node
from postrender.core.errors import InputError
from postrender.core.origin import Origin
from postrender.flux.helm_release import HelmRelease
from postrender.flux.release_renderer import get_helm_flags
from postrender.helm.client import Helm
from postrender.release.deploy_options import DeployOptions
from postrender.release.history import ReleaseHistory
from postrender.yamltree.types import Map

_DEFAULT_MAX_HISTORY = 5
_MIN_TAKE_OWNERSHIP_VERSION = (3, 17, 0)
_DURATION_PATTERN = r"(?:[0-9]+(?:\.[0-9]+)?(?:ms|s|m|h))+"
_SPEC_FIELDS = {"install": MAPPING, "upgrade": MAPPING, "waitStrategy": MAPPING, "timeout": str, "maxHistory": int}
_COMMON_FIELDS = {
    "timeout": str,
    "crds": ("Skip", "Create", "CreateReplace"),
    "disableHooks": bool,
    "disableOpenAPIValidation": bool,
    "disableSchemaValidation": bool,
    "disableTakeOwnership": bool,
    "disableWait": bool,
    "disableWaitForJobs": bool,
}
_FIELDS_BY_SECTION: dict[str, Map] = {
    "install": {**_COMMON_FIELDS, "createNamespace": bool, "serverSideApply": bool, "skipCRDs": bool},
    "upgrade": {
        **_COMMON_FIELDS,
        "cleanupOnFail": bool,
        "force": bool,
        "preserveValues": bool,
        "serverSideApply": ("enabled", "disabled", "auto"),
    },
    "waitStrategy": {"name": ("poller", "legacy")},
}


class ReleaseAction:
    """An upgrade if Helm has a record of the release, even a failed one, and otherwise an install."""

    def __init__(self, release: HelmRelease, helm: Helm, history: ReleaseHistory) -> None:
        self._release = release
        self._helm = helm
        self._spec = _validate_fields(release.spec, _SPEC_FIELDS, "spec")
        sections = {
            name: _validate_fields(self._spec.get(name, {}), _FIELDS_BY_SECTION[name], f"spec.{name}")
            for name in _FIELDS_BY_SECTION
        }
        action = "upgrade" if history.is_installed else "install"
        self._settings = sections[action]
        self._uses_legacy_wait = sections["waitStrategy"].get("name") == "legacy"
        self._flags = get_helm_flags(release, action)
        self._was_server_side = history.is_server_side

    @property
    def crd_policy(self) -> str:
        """The policy for crds/. Flux documents Skip as an upgrade's default, but its code uses Create."""
        return "Skip" if "--skip-crds" in self._flags else str(self._settings.get("crds", "Create"))

    def get_deploy_options(self, cli_options: DeployOptions) -> DeployOptions:
        """Combine the release's settings with `cli_options`, which take precedence."""
        get_setting = self._settings.get
        is_helm_3, waits = self._helm.major == 3, not get_setting("disableWait")
        max_history = (
            self._spec.get("maxHistory", _DEFAULT_MAX_HISTORY)
            if cli_options.history_max is None
            else cli_options.history_max
        )
        mode = self._settings.get("serverSideApply", "auto")
        server_side = self._was_server_side if mode == "auto" else mode in (True, "enabled")
        if server_side and is_helm_3:
            self._release.emit_warning(
                "incomplete-result",
                f"HelmRelease {self._release}: Helm 3 has no `serverSideApply`, so it applies on the client side",
            )
        flags = {
            "--skip-crds": True,
            "--wait-for-jobs": waits and not get_setting("disableWaitForJobs"),
            "--disable-openapi-validation": get_setting("disableOpenAPIValidation"),
            "--cleanup-on-fail": get_setting("cleanupOnFail"),
            "--force" if is_helm_3 else "--force-replace": get_setting("force") and not server_side,
        }
        return replace(
            cli_options,
            timeout=cli_options.timeout or self._settings.get("timeout") or self._spec.get("timeout", ""),
            history_max=max_history,
            force_conflicts=True,
            server_side=None if is_helm_3 else server_side,
            waits=waits,
            wait_strategy="legacy" if self._uses_legacy_wait and not is_helm_3 else "",
            takes_ownership=not get_setting("disableTakeOwnership")
            and self._helm.version >= _MIN_TAKE_OWNERSHIP_VERSION,
            reuses_values=bool(get_setting("preserveValues")),
            creates_namespace=bool(get_setting("createNamespace")),
            extra_flags=tuple(
                dict.fromkeys(
                    [
                        *cli_options.extra_flags,
                        *self._flags,
                        *(flag for flag, is_enabled in flags.items() if is_enabled),
                    ]
                )
            ),
            rollback_flags=(f"--history-max={max_history}",),
        )


def _validate_fields(mapping: Map, fields: Map, label: str) -> Map:
    """Validate and return the `fields` of `mapping`. Ignore Flux's many other fields."""
    selected_fields = {key: mapping[key] for key in fields if key in mapping}
    result: Map = validate_node(selected_fields, ObjectSchema(fields), Origin(), label=label)
    if "timeout" in result and not re.fullmatch(_DURATION_PATTERN, result["timeout"]):
        raise InputError(f"{label}.timeout: must be a duration with a unit, such as 90s or 5m")
    return result
