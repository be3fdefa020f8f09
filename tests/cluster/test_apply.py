"""`apply` and `delete`, against a real API server."""

import json
import os
import shlex
import signal
import subprocess
import time

import pytest

import postrender
from postrender.manifest.scopes import CLUSTER_SCOPED
from tests.support import (
    CHART,
    COMMAND,
    create_config_map,
    get_cli_error,
    get_live_object,
    require_programs,
    run_cli,
    run_command,
    write_files,
)
from tests.support.wrappers import wrap_kubectl

INVALID_SERVICE = "{apiVersion: v1, kind: Service, metadata: {name: bad}, spec: {ports: [{port: 99999}]}}\n"


@pytest.fixture
def existing_namespace(namespace):
    run_command("kubectl", "create", "namespace", namespace)
    return namespace


def join_documents(*documents):
    return "".join(f"---\n{text}" for text in documents)


@pytest.fixture
def crd_labels(namespace, tmp_path):
    """The labels, in apply order, of a CRD, its custom resource and two other objects in the directory all/."""
    group = f"{namespace}.example.com"
    files = {
        "all/a.json": json.dumps(
            {
                "apiVersion": f"{group}/v1",
                "kind": "Widget",
                "metadata": {"name": "w", "namespace": "other"},
                "size": "${SIZE}",
            }
        ),
        "all/b.yml": (CHART / "crds" / "widgets.yaml").read_text().replace("example.com", group),
        "all/c/d.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: '${NS}'}}",
        "all/e.yaml": "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: '${NS}'}, value: 1}",
        "all/README.md": "Not a manifest.",
    }
    write_files(tmp_path, files)
    return [
        f"customresourcedefinition.apiextensions.k8s.io/widgets.{group}",
        f"namespace/{namespace}",
        f"widget.{group}/w",
        f"priorityclass.scheduling.k8s.io/{namespace}",
    ]


@pytest.fixture
def crd_arguments(crd_labels, namespace):
    return "all", "-n", namespace, f"--var=NS={namespace}"


def test_apply_with_unset_variable_creates_nothing(crd_arguments, namespace):
    assert "SIZE is not set" in get_cli_error("apply", *crd_arguments)
    assert not get_live_object("namespace", namespace, "")


def test_apply_of_crd_with_its_resource_reports_each_action_in_order(crd_arguments, crd_labels, namespace):
    group = f"{namespace}.example.com"
    for action in ("created", "unchanged"):
        assert run_cli("apply", *crd_arguments, "--var=SIZE=s").splitlines() == [
            f"{label} {action}" for label in crd_labels
        ]
    results = json.loads(run_cli("apply", *crd_arguments, "--var=SIZE=m", "-o", "json"))
    assert results[2] == {
        "apiVersion": f"{group}/v1",
        "kind": "Widget",
        "namespace": namespace,
        "name": "w",
        "action": "configured",
    }
    assert get_live_object(f"widget.{group}", "w", namespace)["size"] == "m"


def test_delete_of_crd_with_its_resource_runs_in_reverse_order(crd_arguments, crd_labels):
    run_cli("apply", *crd_arguments, "--var=SIZE=m")
    assert run_cli("delete", *crd_arguments, "--var=SIZE=m").splitlines() == [
        f"{label} deleted" for label in reversed(crd_labels)
    ]
    run_command("kubectl", "wait", "--for=delete", crd_labels[0])
    assert f"{crd_labels[2]} absent" in run_cli("delete", *crd_arguments, "--var=SIZE=m")


@pytest.mark.parametrize("atomic", [False, True])
def test_apply_with_invalid_object_reports_each_outcome(atomic, existing_namespace):
    run_cli(
        "apply",
        "-n",
        existing_namespace,
        stdin=join_documents(
            create_config_map("same"), create_config_map("changed", k="1"), INVALID_SERVICE.replace("99999", "80")
        ),
    )
    manifests = join_documents(
        create_config_map("new"), create_config_map("same"), INVALID_SERVICE, create_config_map("changed", k="2")
    )
    process = run_command(
        *COMMAND, "apply", "-n", existing_namespace, *["--atomic"] * atomic, stdin=manifests, check=False
    )
    assert process.returncode == 1
    assert process.stdout.splitlines() == [
        f"configmap/new {'deleted' if atomic else 'created'}",
        "configmap/same unchanged",
        "service/bad not applied",
        "configmap/changed configured",
    ]
    assert "must be between 1 and 65535" in process.stderr
    assert "not applied: service/bad" in process.stderr
    assert [bool(get_live_object("configmap", name, existing_namespace)) for name in ("new", "same", "changed")] == [
        not atomic,
        True,
        True,
    ]


@pytest.mark.parametrize("verbs", ["get,patch,create", "get,patch,create,list"])
def test_apply_of_many_objects_succeeds_with_or_without_list_permission(verbs, existing_namespace):
    run_command("kubectl", "create", "role", "r", f"--verb={verbs}", "--resource=configmaps", "-n", existing_namespace)
    run_command("kubectl", "create", "rolebinding", "r", "--role=r", "--user=unprivileged", "-n", existing_namespace)
    run_cli(
        "apply",
        "-n",
        existing_namespace,
        stdin=join_documents(create_config_map("m0"), create_config_map("m1", k="old"), create_config_map("other")),
    )
    stdout = run_cli(
        "apply",
        "-n",
        existing_namespace,
        "--context=unprivileged",
        stdin=join_documents(*(create_config_map(f"m{index}") for index in range(70))),
    )
    assert stdout.split()[1::2] == ["unchanged", "configured", *["created"] * 68]


def test_apply_with_field_conflict_names_manager_and_needs_force(existing_namespace):
    run_command(
        "kubectl",
        "apply",
        "--server-side",
        "--field-manager=the-operator",
        "-n",
        existing_namespace,
        "-f",
        "-",
        stdin=create_config_map(k="theirs"),
    )
    message = get_cli_error("apply", "-n", existing_namespace, stdin=create_config_map(k="ours"))
    assert '"the-operator"' in message
    assert "not applied: configmap/a" in message
    assert (
        run_cli("apply", "-n", existing_namespace, "--force-conflicts", stdin=create_config_map(k="ours"))
        == "configmap/a configured\n"
    )


SECRET = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {k: hunter2}}\n"


@pytest.mark.parametrize("verbs", ["get", "list"])
def test_apply_of_forbidden_secret_omits_its_value(verbs, existing_namespace):
    run_command("kubectl", "create", "role", "r", f"--verb={verbs}", "--resource=secrets", "-n", existing_namespace)
    run_command("kubectl", "create", "rolebinding", "r", "--role=r", "--user=unprivileged", "-n", existing_namespace)
    message = get_cli_error("apply", "-n", existing_namespace, "--context=unprivileged", stdin=SECRET)
    assert "forbidden" in message
    assert "not applied: secret/s" in message
    assert "hunter2" not in message


def test_apply_error_that_quotes_secret_is_redacted(existing_namespace):
    assert "4711081542" not in get_cli_error(
        "apply", "-n", existing_namespace, stdin=SECRET.replace("hunter2", "4711081542")
    )


def test_apply_with_unreachable_server_reports_nothing_applied():
    require_programs("kubectl")
    message = get_cli_error("apply", stdin=create_config_map())
    assert "refused" in message
    assert "applied: nothing" in message
    assert "memcache" not in message


def test_atomic_apply_on_sigint_deletes_created_objects(existing_namespace, tmp_path):
    write_files(tmp_path, {"many.yaml": join_documents(*(create_config_map(f"m{index}") for index in range(1500)))})
    command, pipe = [*COMMAND, "apply", "-n", existing_namespace, "--atomic", "many.yaml"], subprocess.PIPE

    def restore_default_sigint():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        command, stdout=pipe, stderr=pipe, text=True, start_new_session=True, preexec_fn=restore_default_sigint
    ) as process:
        while process.poll() is None and not get_live_object("configmap", "m1", existing_namespace):
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGINT)
        _, message = process.communicate(timeout=300)
    assert process.returncode == 130
    assert message.startswith("postrender: interrupted\napplied: nothing\ncreated, then deleted again: configmap/m0")
    assert "not applied: configmap/m" in message
    assert not run_command("kubectl", "get", "configmaps", "-n", existing_namespace, "-o", "name").stdout


def test_atomic_apply_on_interrupt_deletes_unreported_object_unless_another_run_created_it(
    existing_namespace, tmp_path
):
    """The wrapper applies after another run has created `raced`, and interrupts this run without any output."""
    write_files(tmp_path, {"raced.yaml": create_config_map("raced")})
    script = f"""[ -z "$NESTED" ] && case "$1" in apply)
      objects=$(cat)
      NESTED=1 {shlex.join(map(str, COMMAND))} apply --atomic -n {existing_namespace} raced.yaml >/dev/null
      printf '%s\\n' "$objects" | "$REAL" "$@" >/dev/null 2>&1
      kill -TERM $PPID; exec sleep 60;;
    esac"""
    manifests = join_documents(create_config_map("raced"), create_config_map("ours"))
    arguments = ("apply", "-n", existing_namespace, "--atomic")
    process = run_command(*COMMAND, *arguments, stdin=manifests, env=wrap_kubectl(tmp_path, script), check=False)
    assert "created, then deleted again: configmap/ours\n" in process.stderr
    assert not get_live_object("configmap", "ours", existing_namespace)
    assert get_live_object("configmap", "raced", existing_namespace)


def test_atomic_apply_on_interrupt_deletes_object_that_is_stored_late(existing_namespace, tmp_path):
    """The wrapper delays the request for `late` until the first deletion."""
    script = """case "$1" in
      apply) cat >objects.yaml; "$REAL" "$@" --selector=early <objects.yaml; kill -TERM $PPID; exec sleep 60;;
      delete) [ -e sent ] || { : >sent; "$REAL" apply --server-side --selector='!early' -f objects.yaml >&2; };;
    esac"""
    early = create_config_map("early").replace("name:", "labels: {early: a}\n  name:")
    arguments, env = ("apply", "-n", existing_namespace, "--atomic"), wrap_kubectl(tmp_path, script)
    manifests = join_documents(early, create_config_map("late"))
    process = run_command(*COMMAND, *arguments, stdin=manifests, env=env, check=False)
    assert "created, then deleted again: configmap/early, configmap/late" in process.stderr
    assert not get_live_object("configmap", "late", existing_namespace)


def test_atomic_apply_on_second_interrupt_lists_objects_that_may_remain(existing_namespace, tmp_path):
    script = """case "$1" in
      apply) "$REAL" "$@"; kill -TERM $PPID; exec sleep 60;;
      delete) kill -TERM $PPID; exec sleep 60;;
    esac"""
    arguments, env = ("apply", "-n", existing_namespace, "--atomic"), wrap_kubectl(tmp_path, script)
    process = run_command(*COMMAND, *arguments, stdin=create_config_map(), env=env, check=False)
    assert process.returncode == 130
    assert "--atomic was interrupted" in process.stderr and "perhaps applied: configmap/a" in process.stderr


def test_apply_after_atomic_apply_reports_no_change(existing_namespace):
    run_cli("apply", "-n", existing_namespace, "--atomic", stdin=create_config_map())
    assert run_cli("apply", "-n", existing_namespace, "--dry-run", stdin=create_config_map()) == "no changes\n"
    assert run_cli("apply", "-n", existing_namespace, stdin=create_config_map()) == "configmap/a unchanged\n"


def test_applied_delete_all_deletes_only_created_objects(existing_namespace):
    cluster = postrender.Cluster(existing_namespace)
    postrender.apply(manifests=create_config_map("old"), cluster=cluster)
    results = postrender.apply(
        manifests=join_documents(create_config_map("old"), create_config_map("new")),
        config={"commonAnnotations": {"a": "b"}},
        cluster=cluster,
    )
    assert [(result.name, result.action) for result in results] == [("old", "configured"), ("new", "created")]
    assert list(map(str, results.delete_all())) == ["configmap/new deleted"]


def test_apply_error_results_delete_all_deletes_created_objects(existing_namespace):
    cluster = postrender.Cluster(existing_namespace)
    with pytest.raises(postrender.ApplyError) as raised:
        postrender.apply(manifests=join_documents(create_config_map("new"), INVALID_SERVICE), cluster=cluster)
    assert list(map(str, raised.value.results.delete_all())) == ["configmap/new deleted"]


def test_python_delete_with_orphan_cascade_reports_each_object(existing_namespace):
    cluster = postrender.Cluster(existing_namespace)
    postrender.apply(manifests=create_config_map("old"), cluster=cluster)
    deleted = postrender.delete(
        manifests=join_documents(create_config_map("old"), create_config_map("new")), cluster=cluster, cascade="orphan"
    )
    assert list(map(str, deleted)) == ["configmap/new absent", "configmap/old deleted"]
    assert get_live_object("configmap", "old", existing_namespace)["metadata"]["finalizers"] == ["orphan"]


def test_delete_all_retains_recreated_object_with_same_name(existing_namespace):
    results = postrender.apply(manifests=create_config_map(), cluster=postrender.Cluster(existing_namespace))
    for verb in ("delete", "create"):
        run_command("kubectl", verb, "configmap", "a", "-n", existing_namespace)
    assert list(map(str, results.delete_all())) == ["configmap/a absent"]
    assert get_live_object("configmap", "a", existing_namespace)


def test_delete_with_unserved_api_version_fails(existing_namespace):
    assert "no matches for kind" in get_cli_error(
        "delete", "-n", existing_namespace, stdin=create_config_map().replace("v1", "v2")
    )


@pytest.mark.parametrize(
    ("paths", "stdin", "expected"),
    [
        (["empty"], "", "contains no .yaml, .yml, .json file"),
        (["overlay"], "", "postrender build"),
        ([], SECRET.replace("hunter2", "'ENC[AES256_GCM,data:x]'"), "SOPS"),
        ([], "", "contains no objects"),
        ([], join_documents(create_config_map(), create_config_map()), "given twice"),
    ],
    ids=["no-manifests", "kustomization", "ciphertext", "empty-stdin", "duplicate"],
)
def test_apply_with_invalid_input_names_the_cause(paths, stdin, expected, tmp_path):
    require_programs("kubectl")
    write_files(tmp_path, {"empty/notes.txt": "", "overlay/kustomization.yaml": "resources: []"})
    assert expected in get_cli_error("apply", *paths, stdin=stdin)


@pytest.mark.parametrize("env", [{}, {"POSTRENDER_CONFIG": "."}])
def test_apply_and_delete_use_only_explicit_config(env, existing_namespace, tmp_path):
    write_files(tmp_path, {"kustomization.yaml": "resources: [kept.yaml]", "kept.yaml": create_config_map("kept")})
    assert run_cli("apply", "-n", existing_namespace, stdin=create_config_map(), env=env) == "configmap/a created\n"
    assert "configmap/kept created" in run_cli("apply", "-n", existing_namespace, "-f", ".", stdin=create_config_map())
    assert run_cli("delete", "-n", existing_namespace, stdin=create_config_map(), env=env) == "configmap/a deleted\n"
    assert get_live_object("configmap", "kept", existing_namespace)


def test_undeclared_variable_fails_and_retains_live_value(existing_namespace, tmp_path):
    manifests, cluster = create_config_map(word="${WORD}"), postrender.Cluster(existing_namespace)
    write_files(tmp_path, {"empty.env": "", "patch.yaml": {"commonAnnotations": {"a": "${OTHER:-b}"}}})
    run_cli("apply", "-n", existing_namespace, "--var=WORD=live", stdin=manifests)
    for verb in ("apply", "delete"):
        assert "ConfigMap a: ${WORD} at /data/word" in get_cli_error(verb, "-n", existing_namespace, stdin=manifests)
        assert "WORD is not set" in get_cli_error(
            verb, "-n", existing_namespace, "--var-file=empty.env", stdin=manifests
        )
        with pytest.raises(postrender.PostrenderError, match="no variable is declared"):
            getattr(postrender, verb)(manifests=manifests, cluster=cluster, variables={})
    assert "${OTHER}" in get_cli_error("apply", "-n", existing_namespace, "-f", "patch.yaml", stdin=create_config_map())
    assert get_live_object("configmap", "a", existing_namespace)["data"] == {"word": "live"}


def test_apply_with_exempt_placeholders_succeeds(existing_namespace):
    exempt_manifest = create_config_map("marked", k="${K}").replace(
        "name:", "labels: {kustomize.toolkit.fluxcd.io/substitute: disabled}\n  name:"
    )
    run_cli(
        "apply",
        "-n",
        existing_namespace,
        stdin=join_documents(exempt_manifest, create_config_map("script", k="cd ${HOME}\nls")),
    )


def test_apply_with_no_substitute_keeps_placeholder(existing_namespace):
    manifests = create_config_map(word="${WORD}")
    run_cli("apply", "-n", existing_namespace, "--no-substitute", stdin=manifests)
    assert get_live_object("configmap", "a", existing_namespace)["data"] == {"word": "${WORD}"}


def test_atomic_apply_retains_concurrently_created_object(existing_namespace, tmp_path):
    """The wrapper creates the object between the snapshot, in which it is absent, and `kubectl apply`."""
    script = f"""case "$1" in apply)
      objects=$(cat)
      "$REAL" -n {existing_namespace} create configmap raced >/dev/null 2>&1
      printf '%s\\n' "$objects" | "$REAL" "$@"; exit;;
    esac"""
    env = wrap_kubectl(tmp_path, script)
    manifests = join_documents(create_config_map("raced", k="v"), create_config_map("ours"), INVALID_SERVICE)
    process = run_command(
        *COMMAND, "apply", "-n", existing_namespace, "--atomic", stdin=manifests, env=env, check=False
    )
    assert process.stdout.splitlines() == [
        "configmap/raced configured",
        "configmap/ours deleted",
        "service/bad not applied",
    ]
    assert get_live_object("configmap", "raced", existing_namespace)["data"] == {"k": "v"}


def test_apply_of_same_name_in_existing_and_absent_namespace_reports_each(existing_namespace):
    manifests = join_documents(
        *(
            create_config_map().replace("name:", f"namespace: {name}\n  name:")
            for name in (existing_namespace, "absent")
        )
    )
    process = run_command(*COMMAND, "apply", stdin=manifests, check=False)
    assert process.stdout.splitlines() == ["configmap/a created", "configmap/a not applied"]


@pytest.mark.parametrize("flags", [("-n", ""), ("--namespace=",), ("--kube-context", ""), ("--kubeconfig=",), ("",)])
def test_delete_with_empty_option_is_usage_error(flags):
    assert "is empty" in get_cli_error("delete", *flags, stdin=create_config_map(), status=2)


@pytest.mark.parametrize("field", ["namespace", "context", "kubeconfig"])
def test_cluster_with_empty_field_raises(field):
    with pytest.raises(postrender.PostrenderError, match=f"{field} is empty"):
        postrender.Cluster(**{field: ""})


def test_apply_without_namespace_uses_namespace_of_context(existing_namespace, tmp_path):
    config = json.loads(run_command("kubectl", "config", "view", "--raw", "--output=json").stdout)
    extension = {"name": "tool", "extension": {"namespace": "elsewhere"}}
    config["contexts"][0]["context"] |= {"namespace": existing_namespace, "extensions": [extension]}
    run_cli(
        "apply", "--kubeconfig", write_files(tmp_path, {"kubeconfig": config}) / "kubeconfig", stdin=create_config_map()
    )
    assert get_live_object("configmap", "a", existing_namespace)


def test_apply_with_symlinked_directory_reads_it_once(existing_namespace, tmp_path):
    write_files(tmp_path, {"all/a.yaml": create_config_map(), "elsewhere/b.yaml": create_config_map("b")})
    for name, target in (("all/link", "../elsewhere"), ("all/twice", "../elsewhere"), ("elsewhere/back", "../all")):
        (tmp_path / name).symlink_to(target)
    assert run_cli("apply", "all", "-n", existing_namespace).split() == [
        "configmap/a",
        "created",
        "configmap/b",
        "created",
    ]


def test_apply_with_unreadable_directory_fails(tmp_path):
    require_programs("kubectl")
    write_files(tmp_path, {"all/a.yaml": create_config_map(), "all/unreadable/b.yaml": create_config_map("b")})
    (tmp_path / "all" / "unreadable").chmod(0)
    drop_privileges = ("setpriv", "--bounding-set=-dac_override,-dac_read_search") if os.geteuid() == 0 else ()
    process = run_command(*drop_privileges, *COMMAND, "apply", "all", check=False)
    (tmp_path / "all" / "unreadable").chmod(0o700)
    assert process.stderr == "postrender: cannot read the directory all/unreadable: Permission denied\n"


@pytest.mark.parametrize("data", ["{k: 4711081.5}", "{k: {a: 471108}, l: [471108]}", "[471108]", '"a}\\n471108"'])
def test_apply_of_malformed_secret_omits_its_value(data, existing_namespace):
    message = get_cli_error("apply", "-n", existing_namespace, stdin=SECRET.replace("{k: hunter2}", data))
    assert ".stringData" in message
    assert "1108" not in message


def test_apply_with_server_warning_prints_it(existing_namespace):
    run_command("kubectl", "label", "namespace", existing_namespace, "pod-security.kubernetes.io/warn=restricted")
    pod = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: c}]}}"
    assert (
        "postrender: warning: would violate PodSecurity"
        in run_command(*COMMAND, "apply", "-n", existing_namespace, stdin=pod).stderr
    )


def test_cluster_scoped_kinds_match_api_server(namespace):
    rows = [line.split() for line in run_command("kubectl", "api-resources", "--no-headers").stdout.splitlines()]
    scopes = {(version.rpartition("/")[0], kind): namespaced for *_, version, namespaced, kind in rows}
    built_in = {
        key: scope
        for key, scope in scopes.items()
        if not key[0].endswith("example.com") and not key[0].startswith("test-")
    }
    assert {key for key in built_in if built_in[key] == "false"} == CLUSTER_SCOPED & built_in.keys()
