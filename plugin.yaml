apiVersion: v1
name: postrender
version: 0.3.0-dev0
type: postrenderer/v1
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: ${HELM_PLUGIN_DIR}/bin/postrender
  platformHooks:
    install:
      - command: ${HELM_PLUGIN_DIR}/install.sh
        args: [--helm-hook]
    update:
      - command: ${HELM_PLUGIN_DIR}/install.sh
        args: [--helm-hook]
    # Helm has removed this directory by the time the hook runs, so it cannot be a script.
    delete:
      - command: sh
        args: [-c, 'rm -rf "$(dirname "$HELM_PLUGIN_DIR")/postrender-cli"']
