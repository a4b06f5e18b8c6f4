import pytest

from atlaso.language.prompts import is_go_ahead


@pytest.mark.parametrize(
    "prompt", ["/commit-and-push", " /git:review-pr please", "[Image #3]", "ok [Image #1] [Image #2]"]
)
def test_a_commands_name_or_an_attachments_mark_is_no_subject(prompt):
    assert is_go_ahead(prompt)


@pytest.mark.parametrize("prompt", ["/review the tax rounding", "[Image #1] the header overlaps", "/etc/nginx.conf"])
def test_the_words_beside_them_are(prompt):
    assert not is_go_ahead(prompt)
