"""Proxies and certificate authorities, against real ones on loopback. Only the proxies can resolve `*.test`."""

import datetime
import hashlib
import json
import os
import select
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from atlaso.auth import replies
from atlaso.brain import download
from atlaso.errors import Unavailable
from atlaso.records import PROTOCOL, PROTOCOL_HEADER
from atlaso.settings.table import DEFAULT_MODEL
from atlaso.system.network import proxy_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the system's own settings take part")
SYSTEM_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    download.fetch_model(DEFAULT_MODEL, folder)
    return download.find_model(DEFAULT_MODEL, folder)


@pytest.fixture(autouse=True)
def plain_network(model, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_")]:
        monkeypatch.delenv(name)


@contextmanager
def running(server):
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    with server:
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def certificate(folder):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=office.test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    made = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    made = made.add_extension(x509.SubjectAlternativeName([x509.DNSName("office.test")]), False)
    pem = serialization.Encoding.PEM
    (folder / "ca.pem").write_bytes(made.sign(key, hashes.SHA256()).public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return folder / "ca.pem", folder / "key.pem"


@pytest.fixture
def office(tmp_path, model):
    """https://office.test, which is both a brain and a model hub, behind a proxy that speaks SOCKS and HTTP."""
    offered = {"onnx/model_quantized.onnx": model.weights, "tokenizer.json": model.tokenizer}

    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            listing = [{"type": "file", "path": name, "size": 1, "oid": "0"} for name in offered]
            file = offered.get(self.path.partition("/resolve/")[2].partition("/")[2])
            body = file.read_bytes() if file else json.dumps(listing if "/tree/" in self.path else {}).encode()
            self.send_response(200)
            headers = {"ETag": hashlib.sha256(body).hexdigest(), "X-Repo-Commit": "a" * 40, "X-Atlaso-Response": 1}
            for header in (headers | {PROTOCOL_HEADER: PROTOCOL, "Content-Length": len(body)}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

    class Proxy(socketserver.BaseRequestHandler):
        def handle(self):
            caller = self.request
            if caller.recv(4096)[0] == 5:
                caller.sendall(b"\5\0")
                caller.recv(4096)
                caller.sendall(b"\5\0\0\1" + bytes(6))
            else:
                caller.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            with socket.create_connection(("127.0.0.1", port)) as far:
                while chunk := (source := select.select([caller, far], [], [])[0][0]).recv(1 << 16):
                    (far if source is caller else caller).sendall(chunk)

    tls, site = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ThreadingHTTPServer(("127.0.0.1", 0), Site)
    tls.load_cert_chain(*certificate(tmp_path))
    site.socket = tls.wrap_socket(site.socket, server_side=True)
    with running(site) as port, running(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Proxy)) as proxy:
        yield f"127.0.0.1:{proxy}"


@pytest.mark.parametrize("scheme", ["socks5://", "socks5h://", "socks://", "http://", ""])
def test_the_brain_is_reached_through_each_kind_of_proxy(office, scheme, tmp_path, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", scheme + office)
    monkeypatch.setenv("NO_PROXY", "localhost,[::1],*.other.test,10.0.0.0/8")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with replies.http_client("https://office.test") as http:
        assert replies.request(http, "GET", "/v1/health") == {}


def test_an_unknown_authority_is_refused(office, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", office)
    with replies.http_client("https://office.test") as http, pytest.raises(Unavailable, match="CERTIFICATE_VERIFY"):
        replies.request(http, "GET", "/v1/health")


def test_the_model_comes_through_socks_from_a_hub_that_only_the_system_trusts_and_again_if_damaged(office, tmp_path):
    if not os.path.exists(SYSTEM_BUNDLE) or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("it needs a mount namespace, to replace the system's authorities in")
    script = """
from pathlib import Path
from atlaso.brain.download import condition, fetch_model
for _ in range(2):
    fetch_model("acme/model", "models")
    print(condition("acme/model", "models"))
    for copy in Path().rglob("*.onnx"):  # the hub's cache too
        with copy.open("r+b") as file:
            file.seek(5_000_000)
            file.write(bytes(4096))
    print(condition("acme/model", "models"))
"""
    env = {"ALL_PROXY": f"socks5://{office}", "NO_PROXY": "[::1]", "HF_ENDPOINT": "https://office.test"}
    inside = f'mount --bind ca.pem {SYSTEM_BUNDLE} && exec "$0" -c "$1"'
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", inside, sys.executable, script],
        env=env | {"HF_HOME": str(tmp_path / "cache"), "PATH": os.environ["PATH"]},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == ["ready", "damaged"] * 2, done.stderr


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("", "localhost 127.0.0.2 ::1", "corp.test 10.0.0.1"),
        ("*", "corp.test 10.0.0.1", ""),
        ("corp.test", "corp.test a.corp.test a.corp.test.", "acorp.test"),
        (".corp.test", "corp.test a.b.corp.test", "acorp.test"),
        ("a.test, *.CORP.test", "a.test brain.corp.test", "b.test"),
        ("a.test;b.test c.test", "a.test b.test c.test", "d.test"),
        ("a.test:443,b.test:8443,https://c.test/", "a.test c.test", "b.test"),
        ("10.0.0.0/8,192.168.1.7,172.16.*", "10.2.3.4 192.168.1.7 172.16.0.9", "11.0.0.1 192.168.1.70 corp.test"),
        ("[fd00::1],fd01::/16,[fd02::1]:443,fd03::1", "fd00::1 fd01::9 fd02::1 fd03::1", "fd00::2"),
        ("<local>,,", "brain", "brain.test"),
    ],
)
def test_the_usual_forms_of_no_proxy(monkeypatch, no_proxy, direct, proxied):
    monkeypatch.setenv("https_proxy", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    expected = dict.fromkeys(direct.split()) | dict.fromkeys(proxied.split(), "http://proxy.test:3128")
    assert {host: proxy_for("https", host, None) for host in expected} == expected
