"""Charts, and the Flux objects that name them, for the tests of fetching."""

import io
import json
import tarfile
from hashlib import sha256
from urllib.request import Request, urlopen

from tests.support import CHART, create_flux_object, create_helm_release, get_config_map_data, run_cli, run_command

CHART_LAYER = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
COPY = {"mediaType": CHART_LAYER, "operation": "copy"}
TEMPLATE = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ if .Chart.IsRoot }}{{ .Release.Name }}{{ else }}{{ .Chart.Name }}{{ end }}
data:
  version: {{ quote .Chart.Version }}
  app: {{ quote .Chart.AppVersion }}
  greeting: "{{ .Values.greeting }}"
  files: "{{ range $name, $_ := .Files }}{{ $name }} {{ end }}"
"""


def create_chart_files(name="shop", version="1.0.0", directory=None, files=(), **fields):
    metadata = json.dumps({"apiVersion": "v2", "name": name, "version": version, **fields})
    chart_files = {"Chart.yaml": metadata, "templates/a.yaml": TEMPLATE, **dict(files)}
    return {f"{directory or name}/{path}": content for path, content in chart_files.items()}


def create_archive(files, *empty_members):
    """Return a .tar.gz of `files` and of `empty_members`, which are `TarInfo` objects."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as tar:
        for name, content in files.items():
            member, content = tarfile.TarInfo(name), content if isinstance(content, bytes) else content.encode()
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
        for member in empty_members:
            tar.addfile(member)
    return data.getvalue()


def pack_chart(directory, *versions, name="shop", **fields):
    directory.mkdir(exist_ok=True)
    for version in versions:
        (directory / f"{name}-{version}.tgz").write_bytes(create_archive(create_chart_files(name, version, **fields)))


def package_chart(helm, directory, *versions):
    for version in versions:
        run_command(helm, "package", CHART, f"--version={version}", f"--destination={directory}")


def compute_digest(data):
    return f"sha256:{sha256(data).hexdigest()}"


def push_chart(host, tag, *layers, repository="charts/shop"):
    """Push `layers`, each a media type and bytes, or else a chart of version `tag`. Return the digest."""

    def send_request(method, url, data=b"", media_type="application/octet-stream"):
        with urlopen(Request(url, data, {"Content-Type": media_type}, method=method)) as response:
            return response.headers["Location"]

    def upload_blob(media_type, data):
        send_request("PUT", f"{send_request('POST', f'{base_url}/blobs/uploads/')}&digest={compute_digest(data)}", data)
        return {"mediaType": media_type, "digest": compute_digest(data), "size": len(data)}

    base_url, media_type = f"http://{host}/v2/{repository}", "application/vnd.oci.image.manifest.v1+json"
    layers = layers or [(CHART_LAYER, create_archive(create_chart_files(version=tag.replace("_", "+"))))]
    config = upload_blob("application/vnd.cncf.helm.config.v1+json", b"{}")
    manifest = {
        "schemaVersion": 2,
        "mediaType": media_type,
        "config": config,
        "layers": [upload_blob(*item) for item in layers],
    }
    send_request("PUT", f"{base_url}/manifests/{tag}", body := json.dumps(manifest).encode(), media_type)
    return compute_digest(body)


def reference_source_chart(kind, chart="shop", **fields):
    return {"spec": {"chart": chart, "sourceRef": {"kind": kind, "name": "charts"}, **fields}}


def create_repository_release(url, name="web", **fields):
    return create_flux_object("HelmRepository", "charts", url=url) + create_helm_release(
        name, chart=reference_source_chart("HelmRepository", **fields)
    )


def create_oci_release(host, name="web", **spec):
    source = create_flux_object("OCIRepository", name, url=f"oci://{host}/charts/shop", **spec)
    return source + create_helm_release(name, chartRef={"kind": "OCIRepository", "name": name})


def render_field(manifests, *options, field="version", **run_options):
    """Return `data[field]` of each rendered ConfigMap, by name."""
    return {
        name: data[field]
        for name, data in get_config_map_data(run_cli("template", *options, stdin=manifests, **run_options)).items()
    }
