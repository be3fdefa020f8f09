"""Redaction of a deploy's errors, which may quote a Secret's value after the chart has transformed it."""

from collections.abc import Iterator
from contextlib import contextmanager

from postrender.core.errors import PostrenderError
from postrender.helm.values.layers import Values
from postrender.manifest.resource import Resource
from postrender.manifest.secrets import SecretValues
from postrender.release.deployment import Deployment
from postrender.release.post_renderer import PostRender
from postrender.tools.process import ProgramError
lazy from postrender.comparison.differences import find_differences
lazy from postrender.comparison.pairing import pair_renders
lazy from postrender.manifest.canary_redaction import redact_error


@contextmanager
def redact_errors(deployment: Deployment) -> Iterator[None]:
    """Remove from an error of `deployment` whatever differs in a dry run with canary values."""
    try:
        yield
    except PostrenderError as error:
        canary_values = deployment.get_canary_values() if deployment.get_canary_values else deployment.values
        if canary_values == deployment.values:
            raise
        raise error.with_message(_redact_message(error, deployment, canary_values)) from None


def _redact_message(error: PostrenderError, deployment: Deployment, canary_values: Values) -> str:
    message = str(error)
    post_render = deployment.post_renderer.post_render
    result, canary_result = (
        _try_dry_run(deployment, values, post_render) for values in (deployment.values, canary_values)
    )
    if isinstance(result, str):
        redacted = redact_error(result, canary_result if isinstance(canary_result, str) else None)
        if result in message:
            return message.replace(result, redacted)
        # The text of a chart's error may vary between runs.
        return redacted if isinstance(error, ProgramError) else message
    # The chart renders, so the message is from the API server, which quotes rendered values.
    if isinstance(canary_result, str):
        # An `expect` or a check may reject a canary value.
        canary_result = _try_dry_run(deployment, canary_values, deployment.post_renderer.canary_post_render)
    derived_values = SecretValues()
    for resource, canary in pair_renders(result, () if isinstance(canary_result, str) else canary_result).items():
        derived_values.add([difference.old for difference in find_differences(resource.root, canary.root)])
    return derived_values.redact_message(message)


def _try_dry_run(deployment: Deployment, values: Values, post_render: PostRender | None) -> list[Resource] | str:
    """Return the objects that `values` give, or the error message."""
    try:
        return deployment.dry_run(values, post_render, warns=False)
    except PostrenderError as error:
        return str(error)
