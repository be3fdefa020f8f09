"""Hooks under Helm 3, which does not pass them to a post-renderer and so runs them unmodified."""

from postrender.core.errors import ValidationError, warn
from postrender.engine.pipeline import BuildResult
from postrender.manifest import stream
from postrender.manifest.resource import Resource
from postrender.release.post_renderer import PostRender
from postrender.yamltree import tree
from postrender.yamltree.types import Map

# Every HelmRelease adds these labels, and they do not affect how a hook runs.
_ORIGIN_LABELS = ("helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace")


def is_test_hook(resource: Resource) -> bool:
    events = tree.get_text(resource.annotations, "helm.sh/hook").lower().replace(",", " ").split()
    return bool(events) and all(event.startswith("test") for event in events)


class HookReconciler:
    """A wrapper that adds the hooks to a config's input, so that its entries match as they do under Helm 4."""

    def __init__(self, hooks_text: str) -> None:
        self._hooks_text = hooks_text
        self._changed_hooks: list[Resource] = []
        self._added_hooks: list[Resource] = []

    def render(self, post_render: PostRender, manifests: stream.Stream) -> BuildResult:
        """Apply `post_render` to `manifests` and the hooks, and return the result without the hooks."""
        hooks = stream.parse_stream(self._hooks_text, "the chart's hooks").resources
        original_hooks = [Resource(hook.root, hook.document) for hook in hooks]
        documents = {hook.document for hook in hooks}
        result = post_render(stream.Stream(manifests.resources + hooks, manifests.trailing_text))
        rendered = [resource for resource in result.resources if resource.document in documents]
        result.resources = [resource for resource in result.resources if resource.document not in documents]
        self._changed_hooks = [
            hook
            for hook in original_hooks
            if not any(
                resource.document is hook.document
                and tree.is_equal(_remove_origin_labels(resource), _remove_origin_labels(hook))
                for resource in rendered
            )
        ]
        self._added_hooks = [
            resource for resource in result.resources if resource.is_hook and not _was_hook_in_input(resource)
        ]
        return result

    def raise_if_changed(self, hooks_run: bool) -> None:
        """Raise if the last render added a hook or, if `hooks_run`, changed one. A changed test hook is a warning."""
        changed_hooks = self._changed_hooks if hooks_run else []
        violations = [
            f"  {hook} would run without the config's changes" for hook in changed_hooks if not is_test_hook(hook)
        ]
        violations += [f"  {hook} would be deployed as an ordinary object, not as a hook" for hook in self._added_hooks]
        if violations:
            remedy = (
                "Use Helm 4, keep the config's entries off these hooks, "
                "or pass --allow-unpatched-hooks (allow_unpatched_hooks=True)."
            )
            raise ValidationError("\n".join(["Helm 3 does not post-render hooks:", *violations, remedy]))
        if changed_hooks:
            warn(
                "incomplete-result",
                f"Helm 3 does not post-render tests, so `helm test` runs "
                f"{', '.join(map(str, changed_hooks))} unchanged",
            )


def _was_hook_in_input(resource: Resource) -> bool:
    """Return True if the input had the hook annotation. Helm ignores it on an item of a List, even with no config."""
    return not resource.added_by and Resource(resource.original).is_hook


def _remove_origin_labels(resource: Resource) -> Map:
    root: Map = tree.set_path(resource.root, ("metadata", "labels"), tree.remove_keys(resource.labels, *_ORIGIN_LABELS))
    return root
