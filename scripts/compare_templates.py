"""Compare the Go template evaluator with `helm template`, on seeded templates.

Usage: python -m scripts.compare_templates [COUNT [FIRST_SEED]]

One helm process renders a batch of the templates that the evaluator accepts. Helm stops at its first error, so each
template that the evaluator rejects takes a process of its own.
"""

import base64
import json
import re
import subprocess
import sys
import tempfile
from itertools import batched
from pathlib import Path

from postrender.core.errors import PostrenderError
from postrender.core.origin import Origin
from postrender.gotemplate.budget import TemplateBudget
from postrender.gotemplate.dialects import HELM_DIALECT
from postrender.gotemplate.template import GoTemplate
from postrender.gotemplate.values import convert_data
from scripts.template_generator import VALUES, TemplateGenerator

_BATCH_SIZE = 500
_MAX_REJECTION_COUNT = 150


def render_with_evaluator(source: str) -> str | PostrenderError:
    try:
        return GoTemplate(source, Origin("template"), HELM_DIALECT, TemplateBudget()).render(
            convert_data(VALUES, float)
        )
    except PostrenderError as error:
        return error


def render_with_helm(sources: list[str]) -> list[str | None]:
    """Return Helm's output for each of `sources`, or None for a template that Helm rejects."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "Chart.yaml").write_text("{apiVersion: v2, name: chart, version: 1.0.0}\n")
        templates = Path(directory, "templates")
        templates.mkdir()
        # Helm would drop the nulls of a values file, and its copy of the values would be shared between templates.
        text = "{{ $values := " + json.dumps(json.dumps(VALUES)) + " }}kind: Results\nresults:\n"
        for index, source in enumerate(sources):
            (templates / f"_{index}.tpl").write_text(source)
            text += f'- "={{{{ include "chart/templates/_{index}.tpl" (fromJson $values) | b64enc }}}}"\n'
        (templates / "results.yaml").write_text(text)
        result = subprocess.run(["helm", "template", directory], capture_output=True, text=True, errors="replace")
    if result.returncode == 0:
        outputs = (base64.b64decode(item) for item in re.findall(r'(?m)^- "=(.*)"$', result.stdout))
        return [output.decode(errors="replace").replace("<no value>", "") for output in outputs]
    if len(sources) == 1:
        return [None]
    middle = len(sources) // 2
    return render_with_helm(sources[:middle]) + render_with_helm(sources[middle:])


def list_differences(sources: list[str], max_rejection_count: int) -> tuple[list[str], int]:
    """Return a description of each template on which the two differ, and the number of templates compared."""
    results = {source: render_with_evaluator(source) for source in sources}
    accepted = [source for source, result in results.items() if isinstance(result, str)]
    # The evaluator refuses on purpose what it does not implement, and text that is cut inside a character.
    rejected = [
        source
        for source, result in results.items()
        if not isinstance(result, str) and not re.search("supported|not UTF-8", str(result))
    ][:max_rejection_count]
    differences = [
        f"{source!r}\n  helm:      {expected!r}\n  evaluator: {results[source]!r}"
        for batch in (*batched(accepted, _BATCH_SIZE, strict=False), *batched(rejected, 1, strict=False))
        for source, expected in zip(batch, render_with_helm(list(batch)), strict=True)
        if expected != (results[source] if isinstance(results[source], str) else None)
    ]
    return differences, len(accepted) + len(rejected)


def main(count: int = 5000, first_seed: int = 0) -> int:
    sources = [TemplateGenerator(seed).generate_template() for seed in range(first_seed, first_seed + count)]
    differences, compared_count = list_differences(sources, _MAX_REJECTION_COUNT)
    print(*differences, f"{len(differences)} of {compared_count} templates differ", sep="\n")
    return int(bool(differences))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
