import random

from atlaso.language import terms
from atlaso.store.index_tokens import hashed, tokens_of


def test_forms_of_one_word_share_a_token_and_other_words_do_not():
    tokens = tokens_of(["install", "installing", "installs", "café", "cafe", "uninstall", "数据", "据库"])
    assert tokens["install"] == tokens["installing"] == tokens["installs"] and tokens["café"] == tokens["cafe"]
    assert len(set(tokens.values())) == 5


def test_a_token_depends_on_its_word_alone_and_is_safe_in_a_query():
    dice, letters = random.Random(1), "abing_-.'\" 09éßİ库テ🙂ฯ²ᾳ"
    texts = [terms.index_text("".join(dice.choices(letters, k=dice.randrange(30)))) for _ in range(300)]
    together = hashed(texts)
    assert [hashed([text])[0] for text in reversed(texts)] == together[::-1]
    assert all(token.isascii() and token.isalnum() for text in together for token in text.split())
