#!/bin/sh
# Set up this checkout, and put `postrender` on PATH for Helm 3 and for pipes.
#
#   ./install.sh [BIN_DIR]     BIN_DIR defaults to ~/.local/bin
#
# Helm 4 runs it with --helm-hook, to add `helm postrender` beside the post-renderer.
set -eu
root=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd -P)

if [ "${1:-}" = --helm-hook ]; then
    exec "$root/bin/postrender" install-plugin --helm-hook
fi

"$root/bin/postrender" --version
bin=${1:-$HOME/.local/bin}
if [ -e "$bin/postrender" ] && [ ! -L "$bin/postrender" ]; then
    echo "install.sh: $bin/postrender exists; remove it, or name another directory" >&2
    exit 1
fi
mkdir -p -- "$bin"
ln -sf -- "$root/bin/postrender" "$bin/postrender"
echo "Linked $bin/postrender"
case ":$PATH:" in
    *":$bin:"*) ;;
    *) echo "Add $bin to PATH, so that Helm 3 finds it." ;;
esac
