"""What the pages refuse. No browser is needed."""

import re
import subprocess
import sys
from contextlib import closing

import pytest

from atlaso.brain.accounts import limits, users
from atlaso.brain.config import Config
from atlaso.brain.web.visit import PageRoute
from tests.support.brain import LocalBrain
from tests.support.signin import PASSWORD, ask_for_code, form_token, log_in, poll, submit

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
PUBLIC = {"/login", "/login/sso", "/login/sso/callback", "/open", "/static/{name}", "/events"}


def page_routes(brain, method):
    ours = [one for one in brain.app.routes if isinstance(one, PageRoute)]
    paths = [one.path for one in ours if method in one.methods]
    assert len(paths) > 10
    return paths


@on_sqlite
def test_every_page_needs_a_login_and_a_bearer_token_is_none(brain, ada):
    for path in set(page_routes(brain, "GET")) - PUBLIC:
        reply = ada.get(path)
        assert (reply.status_code, reply.headers["Location"].partition("?")[0]) == (303, "/login"), path
    for path in set(page_routes(brain, "POST")) - PUBLIC - {"/logout"}:
        reply = ada.post(path, data={"token": form_token(ada, "/login")})
        assert reply.headers["X-Atlaso-Error"] == "logged_out", path


@on_sqlite
def test_every_form_needs_its_own_token_and_origin(brain, logged_in):
    own, strangers = form_token(logged_in, "/rules"), form_token(brain.client(), "/login")
    for path in page_routes(brain, "POST"):
        token = form_token(logged_in, "/login") if path == "/login" else own
        for sent, origin in [
            ("", None),
            ("é", None),
            (strangers, None),
            (token, "http://127.0.0.1:9"),
            (token, "null"),
        ]:
            reply = logged_in.post(path, data={"token": sent}, headers={"Origin": origin} if origin else {})
            assert (reply.status_code, reply.headers["X-Atlaso-Error"]) == (403, "bad_form"), path


@on_sqlite
def test_a_login_cookie_is_no_key_to_the_api(logged_in):
    assert logged_in.get("/").status_code == 200
    assert logged_in.get("/v1/memories").status_code == 401


@pytest.mark.parametrize(
    ("public_url", "served", "refused"),
    [
        (
            None,
            ["http://localhost:1", "http://[::1]:1", "https://brain.test"],
            ["brain.test", "127.0.0.1.test", "[", ""],
        ),
        ("https://brain.test", ["https://brain.test", "http://127.0.0.1:1"], ["other.test", "brain.test.other.test"]),
    ],
)
def test_pages_are_served_only_under_our_own_names(tmp_path, public_url, served, refused):
    with closing(LocalBrain(str(tmp_path / "brain.db"), Config(public_url=public_url))) as brain:
        for origin in served:
            assert brain.client().get(f"{origin}/login").status_code == 200, origin
        for host in refused:
            assert brain.client().get("/login", headers={"Host": host}).headers["X-Atlaso-Error"] == "wrong_host"


def test_behind_tls_the_cookie_is_strict_and_the_login_leads_only_to_our_pages(tmp_path):
    with closing(LocalBrain(str(tmp_path / "brain.db"), Config(public_url="https://brain.test"))) as brain:
        users.add(brain.database, "ada", PASSWORD)
        client = brain.client()
        client.base_url, client.headers["Origin"] = "https://brain.test", "https://brain.test"
        reply = log_in(client, "ada", back="/rules?page=2")
        assert reply.headers["Location"] == "/rules?page=2"
        name, *flags = reply.headers["Set-Cookie"].split("; ")
        assert name.startswith("__Host-")
        assert {"HttpOnly", "Secure", "SameSite=strict", "Path=/"} <= set(flags)
        for back in ("https://other.test", "//other.test", "/\\other.test", "/\t/other.test", "/a\r\nX: y"):
            assert submit(client, "/rules", text="A rule.", scope="personal", back=back).headers["Location"] == "/"

        cookies = dict(client.cookies)
        submit(client, "/logout")
        client.cookies = cookies
        assert client.get("/").status_code == 303


@on_sqlite
def test_pages_and_their_errors_carry_the_policy_and_load_nothing_from_elsewhere(logged_in):
    for path in ("/", "/login", "/memories/unknown", "/overview"):
        reply = logged_in.get(path)
        policy = reply.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        assert (reply.headers["Cache-Control"], reply.headers["X-Atlaso-Response"]) == ("no-store", "1")
        for address in re.findall(r'(?:src|<link [^>]*href)="([^"]*)"', reply.text):
            assert address.startswith("/static/") and logged_in.get(address).status_code == 200
    assert logged_in.get("/static/%2E%2E").status_code == 404


@on_sqlite
def test_the_login_page_says_when_to_try_again(brain, monkeypatch):
    monkeypatch.setattr(limits, "LOGINS_BY_NAME_AND_ADDRESS", limits.LOGINS_BY_NAME_AND_ADDRESS._replace(most=1))
    assert "The name or the password is wrong." in log_in(brain.client(), "nobody").text
    reply = log_in(brain.client(), "nobody")
    assert (reply.status_code, reply.headers["Content-Type"]) == (429, "text/html; charset=utf-8")
    assert int(reply.headers["Retry-After"]) > 800
    assert "Try again in 15 minutes." in reply.text


def test_after_too_many_wrong_codes_even_the_right_one_is_refused(brain, logged_in):
    asked = ask_for_code(brain.client())
    for _ in range(limits.CODE_GUESSES.most // 2):
        assert logged_in.get("/device", params={"user_code": asked["user_code"]}).status_code == 200
        assert logged_in.get("/device", params={"user_code": "AAAA-AAAA"}).status_code == 404
        assert submit(logged_in, "/device", user_code="\0", decision="approve").status_code == 404
    assert submit(logged_in, "/device", user_code=asked["user_code"], decision="approve").status_code == 429
    assert poll(brain.client(), asked).json()["error"] == "authorization_pending"


def test_nothing_of_another_user_is_seen_or_changed(brain, logged_in):
    bo = brain.user("bo")
    theirs = bo.add("The zanzibar queue is drained nightly.", project="okapi", session="secret-session", kind="rule")
    device, before = bo.read("/v1/me")["device_id"], bo.everything()
    for path in ("/?kind=all", "/?q=queue", "/rules", "/sessions", "/overview", "/devices", "/recall"):
        reply = logged_in.get(path)
        assert reply.status_code == 200
        assert not re.search(f"zanzibar|okapi|secret-session|{device}", reply.text), path
    assert logged_in.get(f"/memories/{theirs}").status_code == 404
    assert logged_in.get("/session?id=secret-session").status_code == 404
    changes = [f"/memories/{theirs}/{verb}" for verb in ("edit", "pin", "unpin", "restore", "forget")]
    for path in changes:
        assert submit(logged_in, path, text="Mine now.", scope="personal").status_code == 404, path
    for verb in ("revoke", "sign-out", "rename", "remove"):
        reply = submit(logged_in, f"/devices/{device}/{verb}", tool="cursor", label="Mine now")
        assert "device-gone" in str(reply.headers), verb
    assert bo.everything() == before
    (listed,) = bo.read("/v1/devices")["devices"]
    assert listed["label"] != "Mine now" and not any(tool["revoked"] for tool in listed["tools"])


def test_a_brain_that_shows_no_page_and_signs_nobody_in_loads_none_of_their_libraries():
    script = "import sys, atlaso.brain.run.embedded; print({'argon2', 'authlib', 'jinja2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
