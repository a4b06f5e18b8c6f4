import random
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from atlaso.brain.accounts.tokens import new_token
from atlaso.capture import scrub
from atlaso.errors import BadInput
from atlaso.scrubbing.detectors import MARK
from atlaso.scrubbing.detectors.shapes import PREFIXED, UNPREFIXED
from atlaso.scrubbing.scrubber import scrub_to
from benchmarks import scrub as benchmark


def drawn(slot, seed=0):
    return benchmark.draw(slot, random.Random(seed))


def key_block(lines, closed=True):
    body = [drawn("base64", seed) for seed in range(lines)]
    fence = "-----{} RSA PRIVATE" + " KEY-----"
    return "\n".join([fence.format("BEGIN"), *body, *([fence.format("END")] if closed else [])]), body


TOKEN = "ghp_" + drawn("alnum36")
CASES = list(benchmark.cases(seeds=range(1)))
FRAGMENTS = [*benchmark.HOSTILE_UNITS, MARK, TOKEN, "</private>", "\n", '"', "'", "İ", "\ud83d", drawn("pw")]
pieces = st.one_of(st.sampled_from(FRAGMENTS), st.sampled_from([case.text for case in CASES]), st.text(max_size=5))
texts = st.lists(pieces, max_size=10).map("".join)


@pytest.mark.parametrize("batch", ["10", "11"])
def test_passwords_beside_users_below_labels_and_with_spaces_are_caught(batch):
    caught, kept = benchmark.quality(batch)
    assert caught >= 0.99 and kept >= 0.92


def test_quality_floor():
    caught, kept = benchmark.quality()
    assert caught >= 0.995
    assert kept >= 0.98


def test_argument_lists_pairs_defaults_and_secret_managers():
    for case in benchmark.cases("9", seeds=range(3)):
        scrubbed = scrub(case.text)
        assert not [secret for secret in case.secrets if secret[-5:] in scrubbed], case.text
        assert case.secrets or scrubbed == case.text


@pytest.mark.parametrize("around", ["{}", "it printed {}, then stopped", "http://127.0.0.1:8000/enter/{}", "用{}登录"])
def test_the_brains_own_tokens_are_caught(around, monkeypatch):
    monkeypatch.setattr("secrets.token_bytes", random.Random(0).randbytes)
    assert {scrub(around.format(new_token())) for _ in range(300)} == {around.format(MARK)}


def test_every_shape_is_a_valid_pattern():
    assert all(re.compile(pattern) for _, pattern in [*PREFIXED.values(), *UNPREFIXED.values()])


@pytest.mark.parametrize(
    "around",
    [
        "DB_PASSWORD={}\nDB_PORT=5432",
        '{{"password": "{}", "user": "deploy"}}',
        "postgres://app:{}@db.example.test:5432/app",
        "Server=db;Password={};Encrypt=true",
        "connect(password={}, timeout=3)",
        "GET /items?password={}&page=2",
        "The password is {}. Keep it safe.",
        "İİİ 密码是{}，别外传",
        "mysql -uroot -p{} shop",
        "Command '['mysql', '-u', 'root', '-p{}', 'shop']' failed",
        "DB_PASSWORD: ${{CLOUD_PASSWORD:-{}}}",
        "Use qa@shop.test / {}.",
        "vault kv put secret/db user=app value={}",
    ],
)
def test_only_the_secret_goes(around):
    assert scrub(around.format("walrus" + "7291")) == around.format(MARK)


@pytest.mark.parametrize("closed", [True, False])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_key_block_goes_and_the_question_after_it_stays(closed, newline):
    text = f"Here:\n{key_block(5, closed)[0]}\n\nWhy is it refused?".replace("\n", newline)
    assert scrub(text) == f"Here:\n{MARK}\n\nWhy is it refused?".replace("\n", newline)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("a <private>b</private> c", "a  c"),
        ("a<PRIVATE>b\r\nb</Private >c", "ac"),
        ("a<private>b<private>c</private>d</private>e", "ae"),
        ("a<private>b</private>c<private>d</private>e", "ace"),
        ("a<private>b<private>c</private>d", "a"),
        ("a<private reason='hr'>b", "a"),
        ("a<pri<private></private>vate>b", "a"),
        ("<private>all</private>", ""),
        ("a</private>b", "a</private>b"),
        (
            "<PrivateRoute /> <private/> <private /> <private-data>",
            "<PrivateRoute /> <private/> <private /> <private-data>",
        ),
    ],
)
def test_private_passages(text, left):
    assert scrub(text) == scrub_to(text, 1000) == left


def test_a_private_tag_cannot_split_a_token():
    assert scrub(f"{TOKEN[:12]}<private>x</private>{TOKEN[12:]}") == MARK


@pytest.mark.parametrize(
    ("pattern", "left"),
    [
        (r"EMP-\d+", f"badge {MARK} of Kim"),
        (r"(?i)emp-(?P<secret>\d+)", f"badge EMP-{MARK} of Kim"),
        (r"[A-Z]{3}", f"badge {MARK}-4821 of Kim"),
        (r"z*", "badge EMP-4821 of Kim"),
    ],
)
def test_own_patterns(pattern, left):
    assert scrub("badge EMP-4821 of Kim", [pattern]) == scrub(left, [pattern]) == left


def test_a_row_of_secrets_settles_without_costing_the_rest():
    for size in (8, 16, 24, 30, 60):
        row = " ".join(drawn(f"alnum{size}", seed) + "7!" * (size < 16) for seed in range(40))
        assert scrub(f"Before. The passwords: {row}. The password {row}. After.").startswith("Before.")


def test_a_text_that_never_settles_is_dropped():
    assert scrub("a" + "<pri" * 20 + "<private></private>" + "vate></private>" * 20) == MARK


def test_a_broken_pattern_is_named():
    with pytest.raises(BadInput, match="scrub_patterns"):
        scrub("text", ["("])


@settings(max_examples=400)
@given(texts)
def test_scrubbing_twice_changes_nothing(text):
    once = scrub(text)
    assert scrub(once) == once


@settings(max_examples=200)
@given(texts, texts)
def test_a_token_is_found_in_any_company(before, after):
    assert TOKEN[4:20] not in scrub(f"{before.replace(TOKEN, '')} {TOKEN} {after.replace(TOKEN, '')}")


@given(texts, st.integers(0, 300))
def test_a_cut_fits_its_limit_and_a_short_text_is_not_cut(text, limit):
    cut, whole = scrub_to(text, limit), scrub(text)
    assert len(cut) <= limit
    assert cut == whole or len(whole) > limit


@pytest.mark.parametrize("filler", [0, 20_000])
@pytest.mark.parametrize("line", [f"use {TOKEN} now", f"password={TOKEN[4:].lower()}"])
def test_a_cut_never_exposes_part_of_a_secret(line, filler):
    secret = line.split("_")[-1].split("=")[-1].split()[0]
    for offset in range(40, 110, 3):
        cut = scrub_to(f"{'.' * offset} {line} {'word ' * filler} {line} {'.' * offset}", 200)
        assert not any(secret[at : at + 5] in cut for at in range(len(secret) - 4))


def test_a_huge_text_keeps_both_ends():
    cut = scrub_to("first " + "word " * 2_000_000 + "last", 1000)
    assert cut.startswith("first word")
    assert cut.endswith("word last")
    assert cut.count("[…]") == 1
    assert 950 < len(cut) <= 1000


def test_what_began_in_the_part_that_was_cut_stays_hidden():
    filler = "word " * 10_000
    block, lines = key_block(300, closed=False)
    cut = scrub_to(filler + block, 1000)
    assert not any(line[:20] in cut for line in lines)
    assert "hidden" not in scrub_to(f"{filler}<private>{filler}hidden", 1000)
    long_token = "sk-" + drawn("safe9000")
    assert long_token[-20:] not in scrub_to(f"{filler}{long_token} end", 1000)


def test_an_ordinary_prompt_loads_little():
    program = "import sys; from atlaso.capture import scrub; scrub('Fix the cart page.'); print(*sys.modules)"
    root = benchmark.DATA.parents[2]
    loaded = subprocess.check_output([sys.executable, "-S", "-c", program], cwd=root, text=True).split()
    assert "atlaso.scrubbing.scrubber" in loaded
    assert not [name for name in loaded if name.endswith((".shapes", ".assignments", ".prose", "dataclasses"))]
