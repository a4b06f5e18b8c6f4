"""Observations and the summary made from them."""

from tests.support.payloads import recorded


def run(chat, command, error=None):
    fields = {"tool_input": {"command": command}}
    chat.send("PostToolUseFailure", error=error, **fields) if error else chat.send("PostToolUse.shell", **fields)


def edit(chat, name):
    given = {"file_path": str(chat.project / name), "old_string": "quokka", "new_string": "wombat"}
    chat.send("PostToolUse.edit", tool_input=given)


def test_commands_edits_and_mcp_calls_become_short_lines_without_contents(bench):
    chat = bench.chat()
    chat.ask("Mend the cart")
    run(chat, "cat > notes.txt <<EOF\nwombat\nEOF")
    run(chat, "make test", "Exit code 2\ncart_test.py:7 AssertionError")
    edit(chat, "src/cart.py")
    for server in ("linear", "atlaso"):
        chat.send("PostToolUse.mcp", tool_name=f"mcp__{server}__search")
    chat.send("PostToolUse.read")
    assert bench.texts("observation") == [
        "Ran `cat > notes.txt <<EOF`",
        "Ran `make test`, which failed: cart_test.py:7 AssertionError",
        "Edited src/cart.py",
        "Called linear.search",
    ]
    assert bench.files_holding("wombat") == []


def test_an_event_that_comes_twice_is_one_observation(bench):
    chat = bench.chat("cursor")
    for call in ("first", "first", "second"):
        chat.send("postToolUse.shell", tool_use_id=call)
    assert (
        bench.texts("observation") == [f"Ran `{recorded('cursor', 'postToolUse.shell')['tool_input']['command']}`"] * 2
    )


def test_observations_can_be_switched_off(bench):
    run(bench.chat(ATLASO_OBSERVATIONS="0"), "make")
    assert bench.queued("observation") == []


def test_the_summary_needs_no_end_event_and_is_not_the_last_thanks(bench):
    chat = bench.chat()
    chat.turn("hi", "Hello!")
    chat.ask("Add VAT to the cart total")
    run(chat, "make lint", "E501")
    run(chat, "make test", "cart_test.py:7 AssertionError")
    edit(chat, "src/cart.py")
    run(chat, "make lint")
    chat.reply("VAT is added to the total, but cart_test.py still expects the net price.")
    chat.turn("thanks!", "You're welcome!")
    assert bench.texts("summary") == [
        "Goal: Add VAT to the cart total.\n"
        "Branch: master.\n"
        "Still failing: `make test` (cart_test.py:7 AssertionError)\n"
        "Changed: src/cart.py.\n"
        "Last reply: VAT is added to the total, but cart_test.py still expects the net price."
    ]
    briefing = bench.chat("cursor").start()
    assert "Goal: Add VAT" in briefing and "Ran `" not in briefing


def test_a_session_of_pleasantries_has_no_summary(bench):
    bench.chat().turn("thanks", "You're welcome!")
    assert bench.queued("summary") == []
