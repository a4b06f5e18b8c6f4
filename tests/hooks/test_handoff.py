"""One chat takes up where another stopped."""

import subprocess

import pytest

GOAL = "Move the nightly export from cron to the task queue"
FAILURE = "FAILED tests/test_export.py::test_retry - KeyError: 'attempt'"


def check_out(bench, branch):
    subprocess.run(["git", "checkout", "-qb", branch], cwd=bench.project(), env=bench.env, check=True)


def cut_off(bench):
    chat = bench.chat()
    chat.ask(GOAL)
    todos = [
        {"content": "Register the job", "status": "completed"},
        {"content": "Drop the crontab", "status": "pending"},
    ]
    chat.send("PostToolUse.shell", tool_name="TodoWrite", tool_input={"todos": todos})
    chat.edited("src/export_job.py")
    chat.ran("pytest tests/test_export.py | tail", f"{FAILURE}\n1 failed")
    return chat


def test_a_new_chat_gets_the_work_that_was_cut_off_on_its_branch_though_others_came_later(bench):
    check_out(bench, "queue")
    cut_off(bench)
    bench.chat().turn("Fix the spelling of the footer's link", "The link now reads Imprint.")
    bench.chat().ask("is this thing on?")
    given = bench.chat("cursor").start()
    assert (
        f"Unfinished work from claude-code. Goal: {GOAL}. Branch: queue. To do: Drop the crontab. "
        f"Still failing: `pytest tests/test_export.py` ({FAILURE}) Done: Register the job. Changed: src/export_job.py."
    ) in given
    check_out(bench, "other")
    bench.queued()
    assert "export" not in bench.chat("cursor").start()


@pytest.mark.parametrize("prompt", ["claude is out of quota, carry on from where it got to", "carry on"])
def test_an_open_chat_gets_it_once_when_asked_and_again_when_it_has_moved_on(bench, prompt):
    waiting = bench.chat()
    waiting.start()
    worker = cut_off(bench)
    assert "Drop the crontab" in waiting.turn(prompt)
    assert "Drop the crontab" not in waiting.turn(prompt)
    worker.edited("src/retries.py")
    assert "retries.py" in waiting.turn(prompt)


def test_where_a_prompts_context_may_not_arrive_the_first_tool_call_repeats_it(bench):
    waiting = bench.chat("cursor")
    cut_off(bench)
    waiting.ask("pick up where claude left off")
    assert "Unfinished work from claude-code" in waiting.send("postToolUse.shell")


def test_a_bare_continue_means_the_chats_own_work(bench):
    cut_off(bench)
    chat = bench.chat()
    assert chat.turn("continue") == chat.turn("I hit the limit, please continue") == ""
    chat.edited("src/footer.py")
    cut_off(bench)
    assert chat.turn("continue") == chat.turn("carry on from where you left off") == ""


def test_the_goal_passes_through_a_chat_that_carried_on_and_finished_work_is_not_offered_as_open(bench):
    cut_off(bench)
    second = bench.chat()
    second.ask("pick up where claude left off")
    second.edited("src/retries.py")
    second.reply("Retries are in, and the crontab entry is gone.")
    given = bench.chat().start()
    assert f"Goal: {GOAL}. Branch: master. Changed: src/retries.py" in given and "Unfinished" not in given


def test_later_work_takes_the_place_of_older_unfinished_work(bench):
    cut_off(bench)
    later = bench.chat()
    later.ask("Fix the spelling of the footer's link")
    later.edited("src/footer.py")
    later.reply("The link now reads Imprint.")
    given = bench.chat().start()
    assert "Finished: Fix the spelling of the footer's link → The link now reads Imprint." in given
    assert GOAL not in given


def test_an_accepted_plan_is_kept_word_for_word_under_the_ids_that_the_handoff_gives(bench):
    steps = "".join(f"{n}. Move report {n} to the exporter.\n```\n{'move(report) ' * 20}\n```\n" for n in range(40))
    chat = bench.chat()
    chat.ask(f"Implement the following plan:\n\n# Stream the exports\n{steps}")
    chat.edited("src/exporter.py")
    parts = [record for record in bench.queued("observation") if "action:plan" in record["tags"]]
    assert "".join(part["text"] for part in parts).split() == f"# Stream the exports\n{steps}".split()
    given = bench.chat().start()
    assert len(parts) == 2 and all(f"[{part['id'][:6]}]" in given for part in parts)


def test_the_command_prints_it(box):
    box.setup("claude-code")
    assert "No work is recorded" in box.run("handoff", cwd=box.project()).stdout
    cut_off(box)
    assert f"Goal: {GOAL}.\n" in box.run("handoff", cwd=box.project()).stdout


def test_a_request_to_carry_on_gets_the_handoff_and_nothing_else(bench):
    waiting = bench.chat("cursor")
    waiting.start()
    bench.chat().turn("We decided that Claude always carries on where the export stopped.")
    cut_off(bench)
    entries = waiting.ask("Carry on where Claude stopped").split("\n- ")[1:]
    assert len(entries) == 1 and "Drop the crontab" in entries[0]
