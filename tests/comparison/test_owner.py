"""An owner's display form, and its redaction."""

import pytest

from postrender.comparison.owner import Owner
from postrender.manifest.secrets import SecretValues


@pytest.mark.parametrize(
    ("qualified_name", "namespace", "name"), [("shop/web", "shop", "web"), ("shop/", "shop", ""), ("/web", "", "/web")]
)
def test_qualified_name_is_split_and_displayed_unchanged(qualified_name, namespace, name):
    owner = Owner.from_qualified_name("HelmRelease", qualified_name)
    assert (owner.namespace, owner.name, str(owner)) == (namespace, name, f"HelmRelease {qualified_name}")


@pytest.mark.parametrize(
    ("secret_value", "expected"),
    [
        ("unrelated", Owner("HelmRelease", "production", "storefront")),
        ("production", Owner("HelmRelease", "***", "storefront")),
        ("storefront", Owner("HelmRelease", "production", "***")),
        ("production/storefront", Owner("HelmRelease", "", "***")),
        ("Release production", Owner("", "", "Helm***/storefront")),
    ],
)
def test_secret_value_in_or_across_fields_is_redacted(secret_value, expected):
    secrets = SecretValues()
    secrets.add([secret_value])
    assert Owner("HelmRelease", "production", "storefront").redact_fields(secrets.redact_text) == expected
