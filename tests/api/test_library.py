"""The library's thread safety, fork safety and argument validation."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import postrender
from tests.support import ROOT, create_config_map, run_command, write_files


def test_render_in_32_threads_equals_serial_results(tmp_path):
    manifests = "".join(f"---\n{create_config_map(f'm{index}', k='v${A}', file='a: 1')}" for index in range(20))

    def render_job(index):
        patch = {
            "target": {"name": f"m{index % 20}|m1+"},
            "patch": [{"op": "add", "path": "/data/file/a", "value": index}],
        }
        config = {"namePrefix": f"t{index}-", "substitute": {"A": str(index)}, "patches": [patch]}
        return postrender.render(
            manifests, config if index % 2 else write_files(tmp_path / str(index), {"postrender.yaml": config})
        )

    with ThreadPoolExecutor(32) as pool:
        parallel_results = list(pool.map(render_job, range(32)))
    assert parallel_results == list(map(render_job, range(32)))
    assert len(set(parallel_results)) == 32


FORK_PROGRAM = """
import os, signal, threading
from postrender import render

manifests = "".join(f"---\\n{{kind: Pod, metadata: {{name: p{index}}}}}\\n" for index in range(300))
config = {"substitute": {"A": "a"}, "namePrefix": "${A}-"}


def render_forever():
    while True:
        render(manifests, config)


threading.Thread(target=render_forever, daemon=True).start()
for _ in range(10):
    if not os.fork():
        signal.alarm(60)
        os._exit("a-p0" not in render(manifests, config))
    print(os.wait()[1], flush=True)
os._exit(0)
"""


def test_render_in_child_forked_during_render_succeeds():
    assert run_command(sys.executable, "-c", FORK_PROGRAM, env={"PYTHONPATH": ROOT}).stdout.split() == ["0"] * 10


def test_render_without_config_raises():
    with pytest.raises(postrender.PostrenderError, match="nothing to do"):
        postrender.render("")


def test_render_with_unknown_keyword_raises_type_error():
    with pytest.raises(TypeError, match="allow_unmached"):
        postrender.render("", {}, allow_unmached=True)


def test_exported_names_all_resolve():
    assert all(getattr(postrender, name) for name in postrender.__all__)
