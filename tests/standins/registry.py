"""An OCI registry that only serves packed charts. It follows opencontainers/distribution-spec spec.md."""

import contextlib
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_MANIFEST = "application/vnd.oci.image.manifest.v1+json"


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        if self.path not in self.server.replies:
            self.send_error(404)
            return b""
        media_type, body = self.server.replies[self.path]
        self.send_response(200)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Docker-Content-Digest", _digest(body))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


def _digest(body):
    return f"sha256:{hashlib.sha256(body).hexdigest()}"


def _replies(folder, name):
    top, replies, tags = f"/v2/charts/{name}", {}, []

    def blob(media_type, body):
        replies[f"{top}/blobs/{_digest(body)}"] = ("application/octet-stream", body)
        return {"mediaType": media_type, "digest": _digest(body), "size": len(body)}

    for archive in folder.glob(f"{name}-*.tgz"):
        version = archive.stem.removeprefix(f"{name}-")
        metadata = json.dumps({"apiVersion": "v2", "name": name, "version": version}).encode()
        config = blob("application/vnd.cncf.helm.config.v1+json", metadata)
        layer = blob("application/vnd.cncf.helm.chart.content.v1.tar+gzip", archive.read_bytes())
        manifest = json.dumps({"schemaVersion": 2, "config": config, "layers": [layer]}).encode()
        for reference in (version, _digest(manifest)):
            replies[f"{top}/manifests/{reference}"] = (_MANIFEST, manifest)
        tags.append(version)
    replies[f"{top}/tags/list"] = ("application/json", json.dumps({"name": name, "tags": tags}).encode())
    return replies


@contextlib.contextmanager
def serving_charts(folder, name):
    """Give the address below which each version of the chart in the folder lies."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.replies = _replies(folder, name)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"oci://127.0.0.1:{server.server_port}/charts"
        server.shutdown()
