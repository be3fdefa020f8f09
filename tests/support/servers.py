"""Fake HTTP servers on loopback, and certificates for them."""

import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import require_programs, run_command

DIGEST = "sha256:" + "a" * 64
DIGEST_RESPONSE = (
    200,
    {"Docker-Content-Digest": DIGEST, "Content-Type": "application/vnd.oci.image.index.v1+json"},
    "",
)


@contextmanager
def run_server(handler_class, certificate=None):
    """Yield the `127.0.0.1:PORT` of a server. With `certificate`, a result of `create_certificate`, it uses TLS."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler_class) as server:
        server.handle_error = lambda *_: None
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def create_handler(handle_request, requests, ping_response=(200, {}, "")):
    """Return a handler class that appends to `requests`, and sends the status, headers and body of `handle_request`."""

    class Handler(BaseHTTPRequestHandler):
        def send_configured_response(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            status, headers, body = ping_response
            if self.path != "/v2/":
                requests.append(self)
                status, headers, body = handle_request(self)
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body.encode())

        do_GET = do_HEAD = do_POST = send_configured_response

        def log_message(self, *_):
            pass

    return Handler


def create_certificate(path, *extensions, issuer=None):
    """Write a certificate to `path`, with its key beside it. Without `issuer`, it is a CA that has no key usage."""
    require_programs("openssl")
    options = [f"-addext={extension}" for extension in extensions]
    if issuer:
        options += ["-CA", issuer, "-CAkey", issuer.with_suffix(".key"), "-addext=basicConstraints=CA:FALSE"]
    command = f"openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={path.stem}".split()
    run_command(*command, *options, "-out", path, "-keyout", path.with_suffix(".key"))
    return path
