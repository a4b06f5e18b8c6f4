"""The way out of this machine: its proxies and the certificate authorities that it trusts.

httpx's own reading of the environment fails on `[::1]` in NO_PROXY, ignores wildcards and networks there, and trusts
no authority that a company has added to the system.
"""

import os
import re
import ssl
import sys
import threading
import urllib.request
from contextlib import suppress
from ipaddress import ip_address, ip_network
from types import ModuleType

import httpx

from atlaso.errors import Unavailable

# conda's and uv's Pythons bring their own OpenSSL, which need not look where the distribution keeps these.
_LINUX_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem")
_PORTS = {"http": 80, "https": 443}


class Transport(httpx.BaseTransport):
    """Chooses a proxy for each request. `library` may be another package with httpx's interface."""

    def __init__(self, library: ModuleType = httpx) -> None:
        self._library, self._lock = library, threading.Lock()
        self._by_origin: dict[tuple[str, str, int | None], httpx.BaseTransport] = {}

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        return self.route_to(request.url).handle_request(request)

    def route_to(self, url: httpx.URL) -> httpx.BaseTransport:
        """Raises `Unavailable` if a setting of the machine's is in the way."""
        origin = (url.scheme, url.host, url.port)
        with self._lock:
            if origin not in self._by_origin:
                self._by_origin[origin] = self._open(*origin)
            return self._by_origin[origin]

    def close(self) -> None:
        for transport in self._by_origin.values():
            transport.close()

    def _open(self, scheme: str, host: str, port: int | None) -> httpx.BaseTransport:
        proxy, library = proxy_for(scheme, host, port), self._library
        needs_tls = scheme == "https" or proxy  # loading certificates takes 20 ms
        trust = _trusted() if needs_tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            way = proxy and library.Proxy(proxy, ssl_context=_trusted() if proxy.startswith("https:") else None)
            transport: httpx.BaseTransport = library.HTTPTransport(
                verify=trust, proxy=way, limits=library.Limits(keepalive_expiry=60)
            )
        except (ValueError, library.InvalidURL):  # the message may quote the proxy's password
            raise Unavailable(
                f"cannot use the proxy for {host}; check that HTTPS_PROXY, HTTP_PROXY and ALL_PROXY "
                "name only http, https or socks5 proxies"
            ) from None
        return transport


def proxy_for(scheme: str, host: str, port: int | None) -> str | None:
    """Asks the environment, else the settings of macOS or Windows. Loopback never has one."""
    given = urllib.request.getproxies_environment()
    proxies = given if given.keys() - {"no"} else urllib.request.getproxies()
    proxy = (proxies.get(scheme) or proxies.get("all") or "").strip()
    exceptions = ["localhost", "127.0.0.0/8", "::1", *re.split(r"[\s,;]+", given.get("no", "").lower())]
    if not proxy or any(_covers(entry, host.rstrip("."), port or _PORTS.get(scheme)) for entry in exceptions):
        return None
    if proxies is not given and urllib.request.proxy_bypass(host):
        return None
    kind, _, rest = proxy.rpartition("://")
    kind = kind.lower() or "http"
    return f"socks5://{rest}" if kind == "socks" else f"{kind}://{rest}"


def _covers(entry: str, host: str, port: int | None) -> bool:
    """Says whether one entry of NO_PROXY is about this host."""
    entry = entry.strip("\"'").rpartition("://")[2].removesuffix("/")
    if with_port := re.fullmatch(r"(\[.*\]|[^:]*):(\d+)", entry):
        if int(with_port[2]) != port:
            return False
        entry = with_port[1]
    with suppress(ValueError):
        return ip_address(host) in ip_network(re.sub(r"[][]", "", entry), strict=False)
    if entry == "<local>":
        return "." not in host and ":" not in host
    if entry.endswith("*"):  # `*` alone, or `10.*`
        return host.startswith(entry[:-1])
    domain = entry.lstrip("*").strip(".")
    return bool(domain) and f".{host}".endswith(f".{domain}")


def _trusted() -> ssl.SSLContext:
    """Trusts what SSL_CERT_FILE and SSL_CERT_DIR name, or else the system's authorities, and certifi's."""
    import certifi

    file, folder = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    try:
        if file or folder:
            return ssl.create_default_context(cafile=file or None, capath=folder or None)
        if sys.platform == "linux":
            context = ssl.create_default_context()
            for bundle in filter(os.path.isfile, _LINUX_BUNDLES):
                context.load_verify_locations(bundle)
        else:
            import truststore

            context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(certifi.where())
    except OSError:
        raise Unavailable("cannot load the trusted certificates; check SSL_CERT_FILE and SSL_CERT_DIR") from None
    return context
