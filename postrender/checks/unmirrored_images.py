"""The check for references that a rule in `mirrors` matches but does not change, such as those in a script."""

from collections.abc import Iterator

from postrender.checks import CheckInput
from postrender.core.diagnostics import Diagnostic
from postrender.kustomize.image_finder import ClassifiedImages, describe_unconfirmed
from postrender.kustomize.resource_set import ResourceSet


def check(check_input: CheckInput) -> Iterator[Diagnostic]:
    context = check_input.context
    # The result is searched, because a patch after `mirrors` may have changed the reference.
    for resource, occurrence in ClassifiedImages(context.images.last_resource_set or ResourceSet(), context).ambiguous:
        if occurrence.image in context.images.unmirrored_images:
            message = f"{describe_unconfirmed(resource, occurrence)}; patch it, or list it in `ignoreImages`"
            yield Diagnostic("warning", "incomplete-result", context.secrets.redact_message(message))
