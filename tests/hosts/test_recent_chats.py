"""`setup` finds a project in the transcripts of every host."""

import pytest

from atlaso.records import EMBEDDED, TOOLS
from atlaso.store import pauses
from atlaso.store.account import Account
from atlaso.transfer import recent_chats
from tests.hosts.sessions import Session

SHOP = "git.example.test/acme/shop"
FOLDER_IS_NAMED_ELSEWHERE = ("cline",)  # in a file that this session does not have


@pytest.mark.parametrize("tool", TOOLS)
def test_a_chat_is_counted_under_its_project_unless_that_is_paused(tool, bench):
    Session(bench, tool, "Render the invoices with Typst.").play()

    def found():
        chats = recent_chats.chats_in(recent_chats.transcripts_since([tool], 0, bench.env), 0, lambda: None)
        survey = recent_chats.survey(chats, bench.store, Account(EMBEDDED))
        return [(project.key, project.chats, list(project.turns)) for project in survey.projects], survey.stray_chats

    if tool in FOLDER_IS_NAMED_ELSEWHERE:
        assert found() == ([], 1)
        return
    assert found() == ([(SHOP, 1, [tool])], 0)
    pauses.change(bench.store.folder, adding=SHOP)
    assert found() == ([], 0)
