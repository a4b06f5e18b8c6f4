"""The device flow as any client would speak it, and the web pages as a browser without scripts would use them."""

import re

from atlaso.brain.accounts import codes

PASSWORD = "a long made-up phrase"
GRANT = "urn:ietf:params:oauth:grant-type:device_code"


def ask_for_code(client, **fields):
    reply = client.post("/oauth/device", data={"client_id": "atlaso", **fields})
    assert reply.status_code == 200, reply.text
    return reply.json()


def poll(client, asked):
    form = {"client_id": "atlaso", "grant_type": GRANT, "device_code": asked["device_code"]}
    return client.post("/oauth/token", data=form)


def sign_in(brain, user_id, **fields):
    """The token reply, after that user has approved."""
    asked = ask_for_code(brain.client(), **fields)
    codes.decide(brain.database, asked["user_code"], user_id, approved=True)
    return poll(brain.client(), asked).json()


def verdict(reply):
    assert reply.headers["X-Atlaso-Response"] == "1"
    assert reply.headers.get("X-Atlaso-Error") == reply.json().get("error")
    return reply.status_code, reply.json().get("error")


def form_token(client, page):
    return re.search(r'name="token" value="(\w+)"', client.get(page).text)[1]


def log_in(client, name, password=PASSWORD, **fields):
    form = {"token": form_token(client, "/login"), "name": name, "password": password, **fields}
    return client.post("/login", data=form)


def submit(client, path, **fields):
    return client.post(path, data={"token": form_token(client, "/devices"), **fields})
