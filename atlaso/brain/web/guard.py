"""What keeps other sites out: the Host and Origin checks, form tokens, cookie flags and response headers."""

import hmac
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from atlaso.brain.accounts.tokens import hashed
from atlaso.brain.refusal import Refusal
from atlaso.settings.parsers import is_loopback

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def check_host(request: Request) -> None:
    """Refuse a name that another site may have pointed at this machine. TLS rules that out by itself."""
    config = request.app.state.config
    host = _hostname(f"//{request.headers.get('host', '')}")
    if is_loopback(host) or (host == _hostname(config.public_url) if config.public_url else _is_https(request)):
        return
    remedy = "run `atlaso ui`" if config.embedded else "use its public https address, which `--public-url` sets"
    raise Refusal(400, "wrong_host", f"this brain does not serve pages under that host name; {remedy}")


def check_form(request: Request, secret: str, sent: str) -> None:
    """SameSite does not tell ports or subdomains apart, so a form must also show its origin and its token."""
    host, public = request.headers.get("host", ""), urlsplit(request.app.state.config.public_url or "")
    ours = (None, f"http://{host}", f"https://{host}", f"{public.scheme}://{public.netloc}")
    signed = secret and hmac.compare_digest(form_token(secret).encode(), sent.encode())
    if not signed or request.headers.get("origin") not in ours:
        cause = "this form is from an earlier login or another site, so nothing was changed"
        raise Refusal(403, "bad_form", f"{cause}; reload its page and try again")


def form_token(secret: str) -> str:
    return hashed(f"form\0{secret}")


def cookie(request: Request, name: str) -> str:
    return request.cookies.get(_cookie_name(request, name), "")


def set_cookie(
    request: Request, response: Response, name: str, value: str, seconds: int | None = None, *, lax: bool = False
) -> None:
    """An empty value removes it. A `lax` one comes along when another site sends the browser here."""
    age, secure = seconds if value else 0, _is_https(request)
    response.set_cookie(
        _cookie_name(request, name), value, age, secure=secure, httponly=True, samesite="lax" if lax else "strict"
    )


def _cookie_name(request: Request, name: str) -> str:
    # Cookies ignore ports, so two brains on one machine would log each other out.
    port = (request.scope.get("server") or ("", 0))[1]
    return f"__Host-atlaso-{name}" if _is_https(request) else f"atlaso-{name}-{port}"


def _is_https(request: Request) -> bool:
    return bool(request.scope["scheme"] == "https" or (request.app.state.config.public_url or "").startswith("https:"))


def _hostname(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
