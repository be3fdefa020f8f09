# Sourced by the other scripts, from the project's root. Sets up .venv-dev and the real tools, and puts both on PATH.

"${PYTHON:-python3}" -I scripts/make_venv.py .venv-dev test lint

create_conda_prefix() {
    prefix=$PWD/.tools/$1
    shift
    if [ "$(cat "$prefix/wanted" 2>/dev/null)" != "$*" ]; then
        echo "Installing $* into $prefix" >&2
        micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
        echo "$*" >"$prefix/wanted"
    fi
}

if command -v micromamba >/dev/null; then
    create_conda_prefix main kubernetes-helm=4.2.0 kustomize=5.8.1 kubernetes-client=1.34.3 kubernetes-server=1.34.3 \
        etcd helmfile=1.5.2 flux=2.8.8
    create_conda_prefix helm3 kubernetes-helm=3.19.0
    create_conda_prefix crane crane
    create_conda_prefix sops go-sops age
    # The launcher's tests need an unsupported Python.
    create_conda_prefix old-python python=3.14
    mkdir -p .tools/bin
    for program in helm kustomize kubectl kube-apiserver etcd helmfile flux; do
        ln -sf "../main/bin/$program" ".tools/bin/$program"
    done
    ln -sf ../helm3/bin/helm .tools/bin/helm3
    ln -sf ../crane/bin/crane .tools/bin/crane
    for program in sops age age-keygen; do
        ln -sf "../sops/bin/$program" ".tools/bin/$program"
    done
    ln -sf ../old-python/bin/python3.14 .tools/bin/python3.14
else
    echo "micromamba was not found: what needs a tool that is not on PATH will be skipped, and listed at the end." >&2
fi
PATH=$PWD/.venv-dev/bin:$PWD/.tools/bin:$PATH
