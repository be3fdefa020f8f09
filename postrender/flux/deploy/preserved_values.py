"""The values that `upgrade.preserveValues` carries over from earlier revisions."""

from postrender.helm.client import Helm
from postrender.helm.values.layers import Values, parse_values
from postrender.manifest.canary import create_canary
from postrender.manifest.secrets import SecretValues
from postrender.release.history import ReleaseHistory


def create_preserved_canaries(
    helm: Helm, history: ReleaseHistory, chart: str, values: Values, secrets: SecretValues
) -> Values:
    """Return the replacement, in a canary render, for the earlier values that `values` does not override.

    `history` does not record which values came from a Secret. Unless none did, all are added to `secrets`.
    """
    revision = history.deployed_revision or history.latest_revision
    if revision is None:
        return {}
    defaults = parse_values(helm.run("show", "values", "--", chart), "the chart's values.yaml")
    preserved = _select_preserved(history.get_values(revision), values, defaults)
    if history.is_secret_free(revision):
        return preserved
    secrets.add(preserved)
    canaries: Values = create_canary(preserved)
    return canaries


def _select_preserved(old_values: Values, new_values: Values, defaults: Values) -> Values:
    """Return the `old_values` that `new_values` does not override and that differ from `defaults`.

    In Helm a null does not remove a reused value, and a warning prints the value if only one side is a mapping.
    """
    preserved = {}
    for key, value in old_values.items():
        new_value, default = new_values.get(key), defaults.get(key)
        if isinstance(value, dict) and (new_value is None or isinstance(new_value, dict)):
            if nested := _select_preserved(value, new_value or {}, default if isinstance(default, dict) else {}):
                preserved[key] = nested
        elif (new_value is None or isinstance(new_value, dict) or isinstance(value, dict)) and value != default:
            preserved[key] = value
    return preserved
