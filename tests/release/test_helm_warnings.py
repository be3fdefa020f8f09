"""The warnings that Helm prints while it uninstalls a release."""

from tests.support import COMMAND, only_helm_4, run_cli, run_command, write_files
from tests.support.wrappers import wrap_program

CHART = {"c/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}"}
HOOK = """\
apiVersion: v1
kind: Secret
metadata: {name: hook, annotations: {helm.sh/hook: pre-delete}}
type: kubernetes.io/tls
stringData: {tls.crt: hook-password, tls.key: hook-password}
"""


def test_uninstall_shows_warning_of_api_server(helm, namespace, tmp_path):
    write_files(tmp_path, {**CHART, "c/templates/hook.yaml": HOOK})
    run_cli("deploy", "web", "./c", "-n", namespace)
    assert "failed to find any PEM data" in run_command(*COMMAND, "uninstall", "web", "-n", namespace).stderr


@only_helm_4
def test_uninstall_warning_hides_secret_values(helm, namespace, tmp_path):
    write_files(tmp_path, {**CHART, "c/templates/hook.yaml": HOOK})
    run_command(helm, "install", "web", "./c", "-n", namespace, "--create-namespace", "--set=token=value-password")
    script = 'case "$1" in uninstall) echo "Warning: found hook-password and value-password" >&2;; esac'
    env = {"HELM_BIN": wrap_program(tmp_path, helm, script)}
    stderr = run_command(*COMMAND, "uninstall", "web", "-n", namespace, env=env).stderr
    assert ("web: found " in stderr, "password" in stderr) == (True, False)
