"""A provider on loopback that answers as Entra ID's and Google's documents say that they do."""

import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from json import dumps
from threading import Thread
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey

KEY = RSAKey.generate_key(2048, {"kid": "one"})


class HostedProvider(ThreadingHTTPServer):
    """Any path is an issuer. Like the real ones, it reuses the open account unless it is asked for its list."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://localhost:{self.server_port}"  # another site than a brain on 127.0.0.1
        self.accounts, self.open_account, self.user_info = {}, None, {}
        Thread(target=self.serve_forever, args=[0.01]).start()

    def close(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        path, _, endpoint = address.path.replace("/.well-known", "").rpartition("/")
        issuer = self.server.url + path
        if endpoint == "openid-configuration":
            names = ("authorization_endpoint", "token_endpoint", "userinfo_endpoint", "jwks_uri")
            own_name = issuer.replace("/organizations/", "/{tenantid}/").replace("/common/", "/{tenantid}/")
            self.answer({"issuer": own_name} | {name: f"{issuer}/{name}" for name in names})
        elif endpoint == "jwks_uri":
            self.answer({"keys": [KEY.as_dict(private=False)]})
        elif endpoint == "userinfo_endpoint":
            self.answer({"sub": self.server.open_account, **self.server.user_info})
        elif endpoint == "authorization_endpoint":
            self.authorize(dict(parse_qsl(address.query)))
        else:
            self.send_error(404)

    def authorize(self, asked):
        server = self.server
        if "chosen" not in asked and (asked.get("prompt") == "select_account" or not server.open_account):
            links = (f'<a href="{self.path}&chosen={name}">{name}</a> ' for name in [*server.accounts, "Cancel"])
            self.answer("".join(links))
            return
        if asked.get("chosen") == "Cancel":
            result = {"error": "access_denied", "error_description": "the user canceled the authentication"}
        else:
            server.open_account = asked.get("chosen", server.open_account)
            result = {"code": asked["nonce"]}
        self.send_response(302)
        self.send_header("Location", f"{asked['redirect_uri']}?{urlencode(result | {'state': asked['state']})}")
        self.end_headers()

    def do_POST(self):
        server, now = self.server, int(time.time())
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        account = server.accounts[server.open_account]
        issuer = server.url + self.path.rpartition("/")[0]
        if issuer.endswith(("/organizations/v2.0", "/common/v2.0")):
            issuer = f"{server.url}/{account['tid']}/v2.0"
        claims = {"iss": issuer, "aud": "brain", "sub": server.open_account, "nonce": form["code"]}
        id_token = jwt.encode({"alg": "RS256", "kid": "one"}, claims | {"iat": now, "exp": now + 60} | account, KEY)
        self.answer({"access_token": "a", "token_type": "Bearer", "id_token": id_token})

    def answer(self, body):
        is_page = isinstance(body, str)
        self.send_response(200)
        self.send_header("Content-Type", "text/html" if is_page else "application/json")
        self.end_headers()
        self.wfile.write((body if is_page else dumps(body)).encode())

    def log_message(self, *_):
        pass
