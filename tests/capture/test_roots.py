import pytest

from atlaso.store import pauses

WEB, API = "git.example.test/acme/web", "git.example.test/globex/api"
LEDGER = "Remember that the ledger host is ledger-7."


class Window:
    """A chat in a Cursor window that holds two projects."""

    def __init__(self, bench):
        self.web, self.api = bench.project("acme/web"), bench.project("globex/api")
        self.chat, self.roots = bench.chat("cursor", self.web), {"workspace_roots": [str(self.web), str(self.api)]}

    def turn(self, prompt, attached=(), edited=(), midway=lambda: None):
        files = [{"type": "file", "file_path": str(getattr(self, root) / "a.py")} for root in attached]
        self.chat.ask(prompt, attachments=files, **self.roots)
        midway()
        for root in edited:
            self.chat.send(
                "postToolUse.edit", tool_input={"file_path": str(getattr(self, root) / "b.py")}, **self.roots
            )
        self.chat.send("afterAgentResponse", text="Done.", **self.roots)


def projects(bench):
    return {record["project"] for kind in ("note", "episode", "summary") for record in bench.queued(kind)}


@pytest.mark.parametrize(("attached", "edited"), [(["api"], []), ([], ["api"]), (["web", "api"], ["api"])])
def test_a_turn_is_filed_under_the_root_that_it_worked_in_even_if_it_was_closed_before(bench, attached, edited):
    Window(bench).turn(LEDGER, attached, edited, midway=bench.queued)
    assert projects(bench) == {API}
    assert [(each["project"], each["text"]) for each in bench.queued("observation")] == [(API, "Edited b.py")] * len(
        edited
    )


@pytest.mark.parametrize("edited", [[], ["web", "api"]])
def test_a_turn_in_several_roots_or_none_is_given_only_to_such_a_window(bench, edited):
    window = Window(bench)
    window.turn(LEDGER, edited=edited)
    [note] = bench.queued()
    assert note["project"].startswith("web+api-")
    for alone in (window.web, window.api):
        assert "ledger-7" not in bench.chat(project=alone).start()
    assert "ledger-7" in Window(bench).chat.start(**window.roots)
    pauses.change(bench.store.folder, adding=API)
    assert bench.store.projects.paused().cover(note["project"])


def test_a_summary_tells_only_of_the_root_that_it_is_filed_under_and_is_the_windows_handoff(bench):
    window = Window(bench)
    window.turn("Rename the Tamarind banner on the front page", edited=["web"])
    window.turn("Move the Quince ledger to the new host", edited=["api"])
    assert [episode["project"] for episode in bench.queued("episode")] == [WEB, API]
    [summary] = bench.queued("summary")
    assert summary["project"] == API and "Quince" in summary["text"] and "Tamarind" not in summary["text"]
    assert "Quince" in Window(bench).chat.start(**window.roots)
