"""Redaction of a deploy's errors with a dry run on canary values."""

from types import SimpleNamespace

import pytest

from postrender.config.raw_config import RawConfig
from postrender.config.settings import Settings
from postrender.core.errors import PostrenderError
from postrender.core.origin import Origin
from postrender.manifest.stream import parse_stream
from postrender.release.canary_errors import redact_errors
from postrender.release.post_renderer import PostRenderer
from tests.support import create_config_map


def test_redact_errors_expect_on_secret_value_redacts_derived_value():
    def dry_run(values, post_render, warns):
        return post_render(parse_stream(create_config_map(key=values["password"].upper()), "chart")).resources

    fields = {"patches": [{"target": {}, "expect": [{"data.key": "CORRECT-HORSE"}], "patch": {"immutable": True}}]}
    deployment = SimpleNamespace(
        values={"password": "correct-horse"},
        get_canary_values=lambda: {"password": "another-value"},
        post_renderer=PostRenderer.from_configs([RawConfig(fields, Origin())], Settings()),
        dry_run=dry_run,
    )
    with pytest.raises(PostrenderError, match=r"^invalid value \*\*\*$"), redact_errors(deployment):
        raise PostrenderError("invalid value CORRECT-HORSE")
