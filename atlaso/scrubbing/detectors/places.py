"""Places that hold a secret though no name says so: URLs, headers, the arguments of well-known commands and calls."""

from collections.abc import Callable, Iterator

from atlaso.scrubbing.detectors import Span, regex
from atlaso.scrubbing.detectors.values import (
    is_likely_password,
    is_password,
    is_random,
    is_stand_in,
    is_strong_password,
    is_words,
)

_STRING = r"""(?:'([^'\n]{1,200})'|"([^"\n]{1,200})")"""
_ARGUMENT = rf"(?:{_STRING}|([!#-&(-_a-~]++))"
_ANY_STRING = r"""(?:'[^'\n]{0,200}'|"[^"\n]{0,200}"|[\w$.]{1,40})"""
_OPTIONS = r"(?:(?:[ \t]|\\\r?\n)++(?!&&)[^\s|]{1,500}+){0,16}?(?:[ \t]|\\\r?\n)++"
_ADDRESS = r"@[a-z][\w-]{0,60}+(?:\.[\w-]{1,60}+){1,5}+"  # an email address, from its @ on
# Commands that take any number of NAME=value, each a secret whatever its name.
_STORES = r"\b(?:vault (?:kv put|kv patch|write)|secrets? set|create secret|op item (?:create|edit))\b[^\n|;&]{1,2000}+"
_CODE = r"(?=[A-Za-z-]{0,20}\d)[A-Za-z\d-]{8,24}+"
_CREDENTIAL = r"([\w+/=.~:|%!*-]{6,}+)"


def _is_given(value: str) -> bool:
    return not is_stand_in(value) and not (value.isupper() and is_words(value))


def _is_argument(value: str) -> bool:
    """A command in a sentence may be followed by the sentence's next word."""
    is_port = regex(r"[\d.]+(?::\d+)+|\d{1,5}").fullmatch(value)
    return _is_given(value) and not is_port and not value.startswith("-") and (len(value) > 6 or not is_words(value))


def _is_opaque(value: str) -> bool:
    return is_random(value, 8) or is_password(value)


def _is_paired(value: str) -> bool:
    """Beside an email address stand names, phone numbers and other addresses too."""
    value = value.rstrip(".,;)")
    return is_likely_password(value) and any(map(str.isdigit, value)) and not regex(r"\+?[\d(). -]+").fullmatch(value)


def _is_stored(value: str) -> bool:
    return not value.startswith(("@", "-")) and (_is_opaque(value) or is_strong_password(value))


# Name: (literals in lower case, one of which must be in the text; a pattern whose last group is the value; its test)
# A literal of the form "a…b" needs both of its parts.
_PLACES: dict[str, tuple[tuple[str, ...], str, Callable[[str], bool]]] = {
    "password in a URL": (
        ("://…@",),
        r"""://[^\s:/?#"']{0,128}+:(?!\d{1,5}[/?#"',)])(@?[^\s@"`]{1,400}+(?:@[^\s@/?,"']{0,64}+(?=@)){0,3})@""",
        _is_given,
    ),
    "password with a URL's own punctuation in it": (
        ("://…@",),
        r"""://[\w.%+-]{0,128}+(?:@[\w.-]{1,60}+)?:(?!\d{1,5}[/?#"',)])([^\s"'`,]{1,120})"""
        r"@(?=(?:[\w-]{1,63}+(?:\.[\w-]{1,63}+){0,8}+(?::\d{2,5})?|\[[\da-f:]{2,40}\])(?:[/?\s\"'`,;)]|\.?$|\.\s))",
        # The last @ may instead be in the path or query that follows the real host.
        lambda value: (
            _is_given(value.replace("/", ""))
            and not regex(r"@(?:localhost|[\w-]+(?:\.[\w-]+)+|[\w.-]+:\d+)[/?]").search(value)
        ),
    ),
    "token as a URL's user": (("://…@",), r"://([\w.~%-]{16,400}+)(?::[\w-]{0,20})?@", is_random),
    "Go data source": (("@tcp(", "@unix("), r"\w:([^\s:]{1,100}?)@(?:tcp|unix)\(", _is_given),
    "user and password before a host": (
        ("@…:",),
        r"(?<![\w/:.-])(?!mailto|sips?:|acct:)[\w.-]{1,40}+:([^\s:/@]{6,100}+)@(?:[a-z]|\d+(?:\.\d+){3})",
        is_password,
    ),
    "Oracle login": (
        ("sqlplus", "thin:", "expdp", "impdp"),
        r"(?:(?:sqlplus|expdp|impdp)(?: -\w+)? |thin:)\w{1,40}/([^\s@]{1,100}+)",
        _is_given,
    ),
    "webhook": (
        ("hook…://", "hooks.", "ifttt.com"),
        r"(?:hooks\.slack\.com/\w+/(?:\w{1,20}/){1,3}|discord(?:app)?\.com/api/(?:v\d+/)?webhooks/\d+/"
        r"|/IncomingWebhook/|hooks\.zapier\.com/hooks/catch/|/bot/v2/hook/|/with/key/|/hooks/|make\.com/)"
        r"([\w/-]{12,}+)",
        lambda value: is_random(value, 12),
    ),
    "key in a node's URL": (
        ("infura.io", "alchemy.com", "alchemyapi", "quiknode"),
        r"(?:infura\.io/(?:ws/)?v3|alchemy(?:api)?\.(?:com|io)/v2|quiknode\.pro)/([\w-]{20,}+)",
        is_random,
    ),
    "NuGet's -k": (("nuget… -k",), rf"nuget{_OPTIONS}-k {_ARGUMENT}", _is_opaque),
    "key under a plain name in a query": (("code=", "appid="), r"[?&](?:code|appid)=([\w%/+=.-]{20,}+)", is_random),
    "Authorization header": (
        ("authorization",),
        rf"(?i)authorization[\\\"'\]]{{0,4}} ?(?:[:=,]|=>)? ?[\\\"'`]{{0,4}}[a-z][\w-]{{1,20}} {_CREDENTIAL}",
        _is_opaque,
    ),
    "a vendor's own header": (
        ("x-",),
        r"(?i)(?<![\w-])x-(?![\w-]{0,60}(?:id|hash|sum|md5|sha|digest|tag|trace|nonce|cursor|page|cache|request|idempot))"
        r"[\w-]{2,60}+[\"']?: ?[\"']?([\w+/=-]{20,100}+)",
        lambda value: is_random(value) and not value.islower() and not value.isupper(),
    ),
    "bearer token": (("bearer",), rf"(?i)bearer(?: |%20){_CREDENTIAL}", lambda value: is_random(value, 12)),
    "basic credentials": (("basic ",), r"Basic ([A-Za-z0-9+/]{12,}+=*)", lambda value: is_random(value, 12)),
    "user:password option": (
        ("curl… -", "http… -a", "http…-auth", "xh … -", "wget… -", "lftp… -"),
        rf"\b(?:curl|https?|xh|wget|lftp){_OPTIONS}"
        r"(?:-[a-zA-Z]{0,4}[uU]|-a|--(?:proxy-)?user|--auth)[ =]?"
        r"""(?:'[^\s:']{0,80}:([^'\n]{1,200})|"[^\s:"]{0,80}:([^"\n]{1,200})|[^\s:]{0,80}:([!#-&(-_a-~]++))""",
        _is_given,
    ),
    "key as curl's user": ((" -u",), r" -u [\"']?([\w-]{16,200}+):", is_random),
    "MySQL's -p": (
        ("mysql… -p", "mariadb… -p", "7z… -p", "rar … -p"),
        rf"\b(?:mysql\w*|mariadb|7za?|(?:un)?rar){_OPTIONS}-p{_ARGUMENT}",
        _is_given,
    ),
    "-p": (
        ("login… -p", "twine… -p", "useradd", "mongo… -p", "cqlsh", "cypher-shell", "-keychain"),
        rf"\b(?:login|twine|useradd|mongo\w{{0,8}}|cqlsh|cypher-shell|\w{{6}}-keychain){_OPTIONS}-p[ =]{_ARGUMENT}",
        _is_argument,
    ),
    "signtool": (("signtool",), rf"signtool(?:\.exe)?{_OPTIONS}/p {_ARGUMENT}", _is_given),
    "sshpass": (("sshpass",), rf"sshpass -p ?{_ARGUMENT}", _is_given),
    "-P": (
        (" -p",),
        rf"\b(?:sqlcmd|bcp|[iot]sql|mosquitto_[ps]ub|ipmitool|(?:un)?zip|security import){_OPTIONS}-P ?{_ARGUMENT}",
        _is_argument,
    ),
    "Redis's -a": (("-cli",), rf"\b(?:redis|valkey|keydb)-cli{_OPTIONS}(?:-a|AUTH|auth) {_ARGUMENT}", _is_argument),
    "-w": (("ldap", "-password"), rf"\b(?:ldap[a-z]+|add-\w+-password){_OPTIONS}-w ?{_ARGUMENT}", _is_argument),
    "OpenSSL": (("openssl",), rf"\bopenssl{_OPTIONS}(?:-k |pass:){_ARGUMENT}", _is_argument),
    "ssh-keygen": (("ssh-keygen",), rf"ssh-keygen{_OPTIONS}-[NP] {_ARGUMENT}", _is_argument),
    "Samba": (
        (" -u…%", "--user…%"),
        r"""(?:-U ?|--user[= ])(?:'[\w\\/.@-]{1,60}%([^'\n]{1,200})|"[\w\\/.@-]{1,60}%([^"\n]{1,200})"""
        rf"|[\w\\/.@-]{{1,60}}%{_ARGUMENT})",
        _is_given,
    ),
    "net use": (
        ("net use", "net.exe use"),
        r"""(?i)net(?:\.exe)? use (?:\S{1,6} )?(?:"\\[^"\n]{1,200}+"|\\\S{1,200}+) (?:/\S{1,80}+ ){0,3}+(?!/)"""
        + _ARGUMENT,
        _is_argument,
    ),
    "an option of Windows": (
        ("/pass", "/rp ", " -pw "),
        rf"(?i) (?:/pass(?:word)?:|/rp |-pw ){_ARGUMENT}",
        _is_argument,
    ),
    "-p beside a user": (
        (" -u… -p", " /u … /p "),
        rf" (?:-[uU]|--user(?:name)?|/[uU])[ =]\S{{1,60}}+{_OPTIONS}[-/][pP] {_ARGUMENT}",
        lambda value: is_likely_password(value) and not regex(r"[/:]|^[a-z]+(?:[-_][a-z]+)*[-_]\d+$").search(value),
    ),
    "password after a share or a user": (
        ("smbclient", "isql", "pihole"),
        rf"(?:smbclient [\"']?[/\\]{{2}}\S{{1,200}}|isql (?:-v )?\w\S{{0,60}} \w\S{{0,60}}|pihole -a -p) {_ARGUMENT}",
        lambda value: _is_argument(value) and not is_words(value),
    ),
    "share's address": ((" //…@",), r" //[\w;.-]{1,60}+:([^\s@]{1,200}+)@", _is_given),
    "lftp": (("lftp",), rf"""lftp{_OPTIONS}-u ["']?[\w.@-]{{1,60}}+,{_ARGUMENT}""", _is_given),
    "argument of a command that sets a password": (
        ("passw", "-setairport", "samba-tool", "ctl register", "upwd", "cf auth", "connect to… using "),
        r"(?:(?:re)?set(?:-[a-z]{1,12})?-password|-storepasswd|-passwd /Users/\S{1,60}|mysqladmin [^\n]{0,120}?password"
        r"|(?:mosquitto_passwd -\w*b\w*|-setairportnetwork|ctl register) \S{1,200} (?:\"[^\"\n]{1,60}\"|\S{1,60})"
        r"|(?:samba-tool user (?:add|create)|drush (?:upwd|user:password)|cf auth) \S{1,60}"
        rf"|(?i:connect to \S{{1,60}} user \S{{1,60}} using)) {_ARGUMENT}",
        lambda value: _is_argument(value) and not is_words(value),
    ),
    "Redis's ACL": (("setuser",), rf"(?i)setuser{_OPTIONS}[\"']?>{_ARGUMENT}", _is_given),
    "typed at a prompt": (
        ("<<<", "assword…send"),
        rf"(?:sudo -S|passwd|kinit|-stdin)[^\n<]{{0,200}}+<<< ?{_ARGUMENT}"
        r"""|assword[^\n]{0,20}?\s{1,40}+(?:\w{1,20}\.)?send(?:line)?[ (](?:-- )?["']([^"'\\\n]{1,200}+)""",
        _is_given,
    ),
    "FTP's and POP's PASS": (
        ("pass ",),
        r"(?m)^(?:[\w>-]{1,8}:? )?USER \S{1,60}\s[^\n]{0,80}?\s?PASS (\S++)",
        _is_given,
    ),
    "password after a user": (
        ("htpasswd", "rabbitmqctl", "net user", "wpa_passphrase", "/user:", "mc alias"),
        r"(?:htpasswd -\w*n\w*|htpasswd -\w+ \S{1,200}|rabbitmqctl (?:add_user|change_password)|net user"
        rf"|mc alias set \S{{1,60}} \S{{1,200}}|wpa_passphrase) \S{{1,60}} {_ARGUMENT}|/user:\S{{1,60}} {_ARGUMENT}",
        _is_argument,
    ),
    "piped to a login": (
        ("|…echo", "|…printf"),
        rf"(?:echo|printf) (?:-n |-e |['\"]%s['\"] )?{_ARGUMENT} ?\|[^\n|]{{0,200}}?"
        r"(?:-stdin|sudo -S|passwd|--with-token|secrets? (?:create|set|put|versions add)|secret-tool store"
        r"|pass insert|kv put|keyring set|env add)",
        _is_given,
    ),
    "stored by a command": (
        ("secret… -", "ssm… -", "vault login"),
        rf"\b(?:secrets?|secretsmanager|ssm){_OPTIONS}(?:--body|-b|--value|--secret-string|--data|--plaintext)"
        rf"[ =]{_ARGUMENT}|vault login {_ARGUMENT}",
        _is_stored,
    ),
    "stored under a name": (
        ("secret… set ", "secret… put ", "chamber write", "credstash put", "--secret"),
        r"(?:secrets? (?:set|put)|credstash put|chamber write \S{1,100}|config set --secret)"
        rf" [\"']?[\w:./][\w:./-]{{0,100}}+[\"']? {_ARGUMENT}",
        _is_stored,
    ),
    "password beside an email address": (
        ("@",),
        rf"\w{_ADDRESS}[`*\"']{{0,2}}(?: ?[/|] ?|:| [-–—:] |, | and | with |\t| ?\r?\n)[`*\"']{{0,2}}"
        r"([!#-&*+.0-9?-Z^_a-z~-]{7,64})(?<![.*])(?![\w/(:=@-])",
        _is_paired,
    ),
    "key given to a login command": (
        (" login ", " auth "),
        r"(?m)(?:^|[$`!&;] ?|run )[a-z][\w-]{1,30} (?:login|auth) ([\w+/=.-]{24,}+)",
        is_random,
    ),
    "PowerShell": (
        ("securestring",),
        rf"(?i)ConvertTo-SecureString (?:-String |-AsPlainText |-Force ){{0,3}}{_STRING}",
        _is_given,
    ),
    "SQL": (
        ("identified ",),
        rf"(?i)identified (?:with \w{{1,40}} )?by (?:password )?"
        rf"(?:{_STRING}|(?=\w*\d)([\w#$!%*^]++)(?=;| ?$| [A-Z]{{4}}))",
        lambda value: not is_stand_in(value),
    ),
    "network equipment": (
        ("snmp", "enable secret", "privilege ", "nmcli"),
        r"(?:snmp-server community|(?:enable|privilege \d+) secret(?: \d)?"
        rf"|snmp(?:walk|get){_OPTIONS}-c|nmcli{_OPTIONS}password) {_ARGUMENT}",
        _is_argument,
    ),
    "netrc": (
        ("machine …password", "default login"),
        r"(?:machine \S{1,200}|default)\s{1,20}(?:login \S{1,200}\s{1,20})?password[ \t]{1,20}(\S++)",
        _is_given,
    ),
    "user and password in a call": (
        ("auth…(", "auth…[", "login(", "credential…(", "connect…("),
        rf"(?:(?i:auth(?:entication|enticate)?|login|(?<!get_)credentials?)(?: ?[=:] ?[(\[]|\()"
        rf"|getConnection\({_ANY_STRING}, ?|mysqli?_connect\({_ANY_STRING}, ?){_ANY_STRING}, ?{_STRING}",
        lambda value: _is_given(value) and (not is_words(value) or value.isalpha()),
    ),
    "last argument of a call that connects": (
        ("connect…(", "begin(", "bind_s(", "sign…(", "client(", "ftp…(", "addap(", "user(", "pdo(", "__construct("),
        rf"(?i:connect\w{{0,12}}|begin|bind_s|sign_?in\w{{0,24}}|client|ftp|addap|pdo|__construct"
        r"|(?:create|add)_?(?:super)?user)\("
        rf"(?:{_ANY_STRING}, ?){{1,5}}{_STRING}(?=\)|, ?(?:Array|NULL|\[|\$|\d))",
        is_likely_password,
    ),
    "password being hashed": (
        ("crypt…(", "argon…(", "hashpw(", "password_hash("),
        rf"(?i:(?:[bs]crypt|argon2)\w{{0,20}}\.\w{{1,24}}|hashpw|password_hash)\((?:b|\[\]byte\()?{_STRING}",
        is_likely_password,
    ),
    "typed into a password field": (
        ("passw…).",),
        rf"(?i:passw)[^\n()]{{1,60}}\)\.\w{{1,24}}\({_STRING}",
        is_likely_password,
    ),
    "password after a user's name": (
        ("user…pass ", "auth ", " /p:"),
        r"(?:\b[Uu]ser(?:name)?:? \S{1,60}(?: and| /)? pass |\bAUTH (?:[\w-]{1,40} )?| /p:)([!#-&(-+\--_a-~]{7,}+)",
        is_likely_password,
    ),
    "recovery codes": (
        ("backup code", "recovery code"),
        r"(?i:(?:backup|recovery) codes?)(?: is| are)?:?\s{1,8}"
        rf"({_CODE}(?:[\s,]{{1,8}}{_CODE}){{0,20}})",
        bool,
    ),
    "signing secret in a call": (
        ("jwt.", "hmac", "fernet("),
        rf"(?:jwt\.(?:sign|verify|encode|decode)\((?:\{{[^{{}}]{{0,200}}\}}|\w{{1,40}}), ?|hmac\.new\(b|Fernet\(b?"
        rf"|createHmac\({_ANY_STRING}, ?){_STRING}",
        _is_given,
    ),
    "user and password in a sentence": (
        ("log in", "sign in", "login", "creds", "credentials"),
        r"(?i)(?:log ?in|sign in|creds|credentials)\b[^\n]{0,60}? [\w.@-]{2,40}+(?: ?/ ?|:)"
        r"([!#-&(-+\--.0-_a-~]{8,}+)(?!/)",
        lambda value: is_password(value) and not value.islower(),
    ),
    "what to sign in with": (
        ("log… as ", "sign… as ", "connect… as ", "ssh… as "),
        r"(?i)\bas [\w.@-]{2,60}+,? (?:with|using) [\"'`]?([!#-&(-+\--.0-_a-~]{8,}+)(?!/)",
        is_likely_password,
    ),
    "shadow or htpasswd entry": ((":$",), r"\w:(\$(?:[156y7]|2[abxy]|apr1)\$[\w./$=]{20,}+)", bool),
    "JSON Web Key": (('"kty"',), r'"(?:d|p|q|dp|dq|qi|k)": ?"([\w-]{16,}+)"', bool),
    "recovery phrase": (
        ("mnemonic", "seed", "recovery phrase"),
        r"(?i:mnemonic|seed(?:[ _]phrase| words)?|recovery phrase)(?: is:?|[\"']? ?[:=])\s{0,4}[\"'`]?"
        r"((?:[a-z]{3,8} ){11,23}[a-z]{3,8})\b",
        lambda value: {"the", "and", "for", "with"}.isdisjoint(value.split()),
    ),
}
_LITERALS = [(*literal.partition("…")[::2], name) for name, place in _PLACES.items() for literal in place[0]]


def find(text: str, lowered: str) -> Iterator[Span]:
    for name in {name for first, second, name in _LITERALS if first in lowered and second in lowered}:
        _, pattern, is_secret = _PLACES[name]
        for found in regex(pattern).finditer(text):
            group = found.lastindex or 0
            if is_secret(found[group]):
                yield found.span(group)
    if "=" in text and ("secret" in lowered or "vault " in lowered or "op item" in lowered):
        for command in regex(_STORES).finditer(text):
            for pair in regex(rf"(?:-literal[= ]| )[\"']?\w[\w.\[\]-]{{0,80}}+={_ARGUMENT}").finditer(
                text, *command.span()
            ):
                if _is_stored(pair[pair.lastindex or 0]):
                    yield pair.span(pair.lastindex or 0)
