"""Finds the names and words that announce a secret, and says how firmly each does."""

from collections.abc import Iterator
from functools import lru_cache

from atlaso.scrubbing.detectors import regex, words

# What may follow: only noise (`key`), anything that is not code (`api_key`), or even a plain word (`password`).
MAYBE, SECRET, PASSWORD = 1, 2, 3

Mention = tuple[int, int, int]  # start, end, one of the three above

_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyz0123456789_-."
_LONGEST_NAME = 80
# Boards and dependencies have pins too. A secret one starts with a digit.
_NOT_A_PIN = r"(?:[\"']? ?[:=]| is| to)? ?[\"'`]?(?:[A-Z]{1,6}_?(?:[A-Z]+_)?\d{1,2}\b|[\w@/.-]+[@=~^]v?\d+\.|v\d)"

_IN_OTHER_LANGUAGES = ("contrasenya", "lozinka", "lozinku", "geslo", "parool", "nenosiri", "wagwoord", "pasahitza")
_PASSWORD_ENDINGS = (
    *("password", "passwd", "passphrase", "passcode", "pwd", "passwort", "kennwort", "wachtwoord", "salasana"),
    *("storepass", "keypass", "requirepass", "sshpass", "dbpass", "userpass", "rootpw", "bindpw", "masterauth"),
    *_IN_OTHER_LANGUAGES,
)
_PASSWORD_STEMS = words(
    "pass pw psw psk pin mdp senha contrasena clave haslo heslo parola sifre losenord adgangskode jelszo"
)
_PASSWORD_WORDS = _PASSWORD_STEMS | {"pswd", "passord"}
_SECRET_ENDINGS = ("secret", "apikey", "authtoken", "apitoken", "accesstoken", "accesskey", "secretkey", "privatekey")
_SECRET_WORDS = words("credential credentials creds cred authorization secreto segredo geheimnis privkey")
_MAYBE_ENDINGS = ("key", "token", "sessionid", "sessid")
_MAYBE_WORDS = words(
    """
    keys tokens secrets passwords auth oauth bearer jwt pat salt pepper sig signature hmac session sid cookie login otp
    totp jeton chave chiave schluessel sleutel klucz unseal
    """
)
# What makes a key or token a secret one.
_SECRET_KINDS = words(
    """
    api secret private priv access auth signing sign encryption encrypt crypto master license licence account app
    application client consumer subscription shared preshared admin service hmac jwt aes webhook session refresh
    bearer bot deploy security oauth personal recovery activation unseal root write
    """
)
_PUBLIC_KINDS = words(
    """
    public pub publishable site cache idempotency partition sort foreign object row routing shard dedup dedupe hash
    lookup map storage s file page next continuation sync pagination cursor host gpg pgp kms issue project translation
    i render first second compiler shader cancellation max num min total count has is use show require reset forgot
    recv fastcgi uwsgi grpc commit method function type lock query version contract
    """
)
# After the keyword: words that leave it the secret itself, and words that make it something about the secret.
_QUALIFIERS = words(
    "prod production dev staging stage test live old new current value val plain plaintext raw str string text b base"
    " hex v data confirm confirmation default local"
)
ABOUT_SECRETS = words(
    """
    id ids uuid name names file files path dir url uri endpoint host port ttl timeout expiry expires expiration
    lifetime age length len size count limit type kind format field header param prefix suffix ref reference arn env
    var variable hash hashed digest sha checksum fingerprint thumbprint algorithm alg policy pattern regex version
    label hint prompt message error user username email command cmd provider store manager method mode enabled at
    index commit address branch
    """
)
_STEMS = _PASSWORD_STEMS.union(_IN_OTHER_LANGUAGES) | words(
    """
    secret token key auth cred bearer jwt pat salt pepper sig hmac sess sid cookie login otp kennwort wachtwoord
    salasana segredo geheimnis jeton chave chiave schluessel sleutel klucz unseal
    """
)
_PHRASES = {
    **dict.fromkeys(("mot de passe", "kata sandi", "kata laluan", "palavra-passe", "mat khau"), PASSWORD),
    "zugangsdaten": SECRET,
    **dict.fromkeys(("2fa", "mfa"), MAYBE),
}
_NON_ASCII = {
    **dict.fromkeys(
        words(
            """
            密码 密碼 口令 パスワード パスフレーズ 暗証番号 비밀번호 비번 암호 패스워드 пароль пароля паролем парола
            лозинка contraseña hasło şifre lösenord jelszó parolă κωδικός סיסמ مرور السر رمز पासवर्ड รหัสผ่าน khẩu
            slaptažod lykilorð κωδικό گذرواژه پسورد ورڈ পাসওয়ার্ড ਪਾਸਵਰਡ પાસવર્ડ கடவுச்சொல் పాస్‌వర్డ్ ಪಾಸ್‌ವರ್ಡ್ പാസ്‌വേഡ്
            პაროლი գաղտնաբառ
            """
        ),
        PASSWORD,
    ),
    **dict.fromkeys(
        words("密钥 秘钥 密鑰 金鑰 私钥 令牌 凭证 トークン シークレット 秘密鍵 토큰 시크릿 токен секрет"), SECRET
    ),
    **dict.fromkeys(words("キー 키 ключ schlüssel clé مفتاح"), MAYBE),
}


def find(text: str, lowered: str) -> list[Mention]:
    mentions = set()
    for start, end in _names(lowered):
        if strength := strength_of(text[start:end]):
            if lowered[start:end].endswith("pin") and regex(_NOT_A_PIN).match(text, end):
                continue
            if strength == MAYBE and lowered[start:end] in ("key", "token"):
                strength = _with_word_before(lowered[max(0, start - 20) : start])
            mentions.add((start, end, strength))
    for phrase, strength in (_PHRASES if text.isascii() else _PHRASES | _NON_ASCII).items():
        at = lowered.find(phrase)
        while at >= 0:
            mentions.add((at, at + len(phrase), strength))
            at = lowered.find(phrase, at + 1)
    return sorted(mention for mention in mentions if mention[2])


def _names(lowered: str) -> Iterator[tuple[int, int]]:
    for stem in [stem for stem in _STEMS if stem in lowered]:
        at = lowered.find(stem)
        while at >= 0:
            before, after = lowered[max(0, at - _LONGEST_NAME) : at], lowered[at : at + _LONGEST_NAME]
            start = at - len(before) + len(before.rstrip(_NAME_CHARACTERS))
            end = at + len(after) - len(after.lstrip(_NAME_CHARACTERS))
            if end - at < _LONGEST_NAME:
                start += lowered[start - 1 : start + 1] in ("\\n", "\\t")
                yield start, start + len(lowered[start:end].rstrip(".-"))
            at = lowered.find(stem, end)


def _with_word_before(before: str) -> int:
    """`API key` and `public key` are read as `api_key` and `public_key` are."""
    word = before.split()[-1] if before.endswith(" ") and before.strip() else ""
    if word in _PUBLIC_KINDS or word in ("primary", "unique"):
        return 0
    return SECRET if word in _SECRET_KINDS else MAYBE


@lru_cache(maxsize=512)
def strength_of(name: str) -> int:
    """0 for a name that holds no secret: `max_tokens`, `secretName`, `public_key`, `compass`."""
    if name.isalpha() and name[1:].islower():
        parts = [name.lower()]
    else:
        parts = [part.lower() for part in regex("[A-Z]?[a-z]+|[A-Z]+(?![a-z])").findall(name)]
    while len(parts) > 1 and parts[-1] in _QUALIFIERS:
        parts.pop()
    if parts[-2:] in (["secret", "id"], ["session", "id"]):
        return MAYBE
    if not parts or parts[-1] in ABOUT_SECRETS:
        return 0
    if strength := _of_ending(parts[-1], parts[-2] if len(parts) > 1 else ""):
        return strength
    # API_KEY_STRIPE, PASSWORD_ADMIN
    inner = (_of_ending(part, before) for before, part in zip(["", *parts], parts[:-1], strict=False))
    return MAYBE if ABOUT_SECRETS.isdisjoint(parts[1:]) and any(inner) else 0


def _of_ending(word: str, before: str) -> int:
    if word.endswith(_PASSWORD_ENDINGS):
        return PASSWORD
    if word.endswith(_SECRET_ENDINGS) or word in _SECRET_WORDS:
        return SECRET
    if before in _PUBLIC_KINDS:
        return 0
    if word in _PASSWORD_WORDS or word.startswith(("parola", "sifre")):  # these two take endings
        return PASSWORD
    if word in ("key", "token") and before in _SECRET_KINDS:
        return SECRET
    return MAYBE if word.endswith(_MAYBE_ENDINGS) or word in _MAYBE_WORDS else 0
