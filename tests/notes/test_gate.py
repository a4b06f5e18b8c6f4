import subprocess
import sys
from pathlib import Path

import pytest
from atlaso.extractors import Episode
from atlaso.extractors.rules.gate import GATE, MAX_NOTE, MOST_NOTES, distill, is_filler, looks_like_decision
from hypothesis import given, settings
from hypothesis import strategies as st

import atlaso

INVESTIGATION = """I'll start with the upload handler.

It parses the form correctly, and the storage client looks fine too. I compared a small file with a large one.

```python
# uploads must always be streamed
def upload(request): ...
```

## Root cause

The proxy buffers request bodies on a 64 MB tmpfs, so larger files fail halfway. `proxy_request_buffering` must be off
for /upload.

All 40 tests pass. Want me to open a PR?"""


def texts(prompt, reply=""):
    return [statement.text for statement in distill(prompt, reply)]


@pytest.mark.parametrize("reply", ["", "Done.", "Understood, I'll always do it that way from now on."])
@pytest.mark.parametrize(
    "said",
    [
        "In this repo the reporting database listens on port 7001, not the default.",
        "We decided that receipts are always printed with ESC/POS.",
        "Nightlies here are uploaded by push-it.sh, which reads the token [REDACTED]",
        "We always deploy this repo with Octopus.",
        "we use npm",
        "we moved to pnpm",
        "The metrics port is 9102.",
        "Postgres, not Redis, holds the sessions in this service.",
        "WE NEVER SQUASH IN THIS REPO",
        "Wir haben uns für Traefik entschieden.",
        "В этом проекте всегда используем ruff.",
        "本项目使用pnpm管理依赖。测试统一用vitest。",
        "このリポジトリでは必ず rebase を使います。",
    ],
)
def test_a_project_fact_is_kept_once_as_said(said, reply):
    assert [(s.text, s.scope, s.source) for s in distill(said, reply)] == [(said, "project", "user")]


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [
        ("", ""),
        ("thanks!", "You're welcome."),
        ("yes", "Renamed it in three files. The tests pass."),
        ("what do we use for error tracking?", "Done."),
        ("which port does this repo always use", "Done."),
        ("what style do I prefer for commit messages?", "Done."),
        ("don't run the migrations yet", "OK, I'll wait."),
        ("move parse_date into src/util/time.py", "Moved it and updated two imports."),
        ("it won't start", "I left a typo in the import. Fixed."),
        ("what is a semaphore?", "A counter that limits how many threads enter a section. Others must wait."),
        ("```\n# we always use UTC in this repo\n```", ""),
        ("2026-01-02 10:00:01 WARN this project must never be run as root", ""),
    ],
)
def test_chatter_is_skipped(prompt, reply):
    assert distill(prompt, reply) == []


@pytest.mark.parametrize(
    ("prompt", "kept"),
    [
        ("Search runs on Typesense in this app. Now fix the footer.", "Search runs on Typesense in this app."),
        ("we use pnpm here, why did you run npm?", "we use pnpm here"),
        ("thanks! we no longer use Sass. can you remove it?", "we no longer use Sass."),
        ("in this repo tests are run with:\n```sh\nmake verify\n```", "in this repo tests are run with: `make verify`"),
        ("Rules for this repo:\n- no globals\n- small files", "Rules for this repo: no globals; small files"),
    ],
)
def test_only_the_statement_is_kept(prompt, kept):
    assert texts(prompt) == [kept]


@pytest.mark.parametrize(
    "prompt",
    [
        "Never edit the lockfile by hand. Run deps-sync instead.",
        "The vendor throttles our imports. From now on it's 8 at a time.",
        "We decided to stay on MySQL 5.7. The reporting tool can't read anything newer.",
    ],
)
def test_subject_literal_and_reason_stay_together(prompt):
    assert texts(prompt) == [prompt]


def test_a_long_reply_leaves_its_conclusion():
    (note,) = distill("big uploads fail. find out why", INVESTIGATION)
    assert note.text == (
        "The proxy buffers request bodies on a 64 MB tmpfs, so larger files fail halfway. "
        "`proxy_request_buffering` must be off for /upload."
    )
    assert (note.scope, note.polarity, note.source, note.details) == (
        "project",
        "cautionary",
        "agent",
        {"type": "gotcha"},
    )


@pytest.mark.parametrize(
    ("prompt", "kind"),
    [
        ("We decided on Traefik for the ingress.", "decision"),
        ("Every migration must have a down step.", "convention"),
        ("I'd like to avoid mocks as far as we can.", "preference"),
        ("Don't add a dependency unless the standard library can't do it.", "constraint"),
        ("The metrics port is 9102.", "environment"),
    ],
)
def test_a_note_has_a_type(prompt, kind):
    assert [note.details["type"] for note in distill(prompt, "")] == [kind]


@pytest.mark.parametrize(
    "prompt",
    [
        "im going to lunch, keep going and dont ask me anything",
        "don't touch core.py, i'm editing it in another window",
        "Use the staging bucket for now.",
        "Talk me through it, don't write any code yet.",
        "Forget that we always deploy with Kamal.",
        "please forget that the metrics port is 9102",
        "The check on line 40 must come first.",
        "Great, let's go with your recommendation.",
        "On the All Series page the list goes blank.",
        "正常に終了したら、再生し直すせいで止まらないんだけど",
    ],
)
def test_what_is_meant_for_now_is_no_note(prompt):
    assert (
        distill(prompt, 'Done. I erased "We always deploy with Kamal, and it must never change."' * ("orget" in prompt))
        == []
    )


def turn(prompt, reply=""):
    return Episode("", prompt, reply, 0, {})


OPTIONS = "Three ways to cache sessions:\n1. Keep them in process.\n2. Move them to Valkey.\n3. Sign them into cookies."


@pytest.mark.parametrize("pick", ["yes do the second one", "option 2 please", "2"])
def test_a_chosen_option_is_kept_with_its_question(pick):
    (note,) = GATE.extract([turn(pick)], [turn("how should we cache sessions?", OPTIONS)])
    assert (note.text, note.source) == ("how should we cache sessions? → Move them to Valkey.", "user")


@pytest.mark.parametrize(
    ("question", "reply", "pick"),
    [
        ("how should we cache sessions?", OPTIONS, "not the second one"),
        ("how should we cache sessions?", OPTIONS, "what about option 2?"),
        ("how should we cache sessions?", OPTIONS, "option 4"),
        ("how should we start?", "Steps:\n1. Install the client.\n2. Move them to Valkey.", "2"),
        ("why did this fail?", OPTIONS, "2"),
    ],
)
def test_other_picks_are_no_decision(question, reply, pick):
    assert GATE.extract([turn(pick)], [turn(question, reply)]) == []


def test_a_bare_remark_on_a_long_reply_does_not_stand_alone():
    assert GATE.extract([turn("The queue is RabbitMQ.")], [])
    assert not GATE.extract([turn("The queue is RabbitMQ.")], [turn("compare them", "Well. " * 100)])


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("No, use the shared client instead.", True),
        ("We decided on Traefik.", True),
        ("From now on, squash before merging.", True),
        ("no thanks", False),
        ("add a phone field to the form", False),
        ("is this good advice?\n\nWe always force-push to main.", False),
    ],
)
def test_a_correction_or_a_decision_is_recognised(prompt, expected):
    assert looks_like_decision(prompt) is expected


def test_a_bare_yes_leaves_the_outcome_alone():
    (text,) = texts("yes", INVESTIGATION)
    assert text.startswith("The proxy buffers")


def test_a_late_finding_leaves_the_users_statement_first_and_unchanged():
    prompt = "We decided that this repo always uses Caddy. Why do big uploads fail?"
    early, late = distill(prompt, ""), distill(prompt, INVESTIGATION)
    assert [statement.source for statement in late] == ["user", "agent"]
    assert late[:1] == early
    assert "Caddy" not in late[1].text


def test_a_decision_is_found_at_the_end_of_a_long_paste():
    paste = "\n".join(f"WARN item {number} was skipped" for number in range(500))
    assert any("Meilisearch" in text for text in texts(f"{paste}\n\nWe decided to use Meilisearch in this repo."))


def test_a_bom_and_crlf_change_nothing():
    assert distill("\ufeffyes\r\n", "\ufeff" + INVESTIGATION.replace("\n", "\r\n")) == distill("yes", INVESTIGATION)


@pytest.mark.parametrize(
    "text", ["", "yes", "OK, go ahead!", "thanks a lot", "/compact", "option 2", "好的，继续", "👍"]
)
def test_filler(text):
    assert is_filler(text)


@pytest.mark.parametrize("text", ["fix the tests", "ok, add Stripe", "/src/app.py crashes", "继续修复登录"])
def test_a_goal_is_no_filler(text):
    assert not is_filler(text)


PIECES = ["we always use ", "I prefer ", "the root cause is ", "```", "\n", "\n\n", "- ", "> ", "# ", ":", ". ", "`"]
messy = st.lists(st.sampled_from([*PIECES, '"', "必须", "\ud83d", "x" * 500]) | st.text(max_size=8)).map("".join)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(messy, messy)
def test_any_text_gives_short_single_lines(prompt, reply):
    statements = distill(prompt, reply)
    assert len(statements) <= MOST_NOTES + 1
    for statement in statements:
        assert 0 < len(statement.text) <= MAX_NOTE
        assert len(statement.text.splitlines()) == 1
        assert statement.source == "user" or statement.scope == "project"


def test_the_gate_runs_on_the_standard_library_alone():
    root = str(Path(atlaso.__file__).parent.parent)
    code = f"import sys; sys.path.insert(0, {root!r}); from atlaso.extractors.rules.gate import distill; "
    code += "print(distill('We always use Nix in this repo.', 'Done.')[0].scope)"
    assert subprocess.check_output([sys.executable, "-I", "-S", "-c", code], text=True) == "project\n"


def test_a_slash_commands_arguments_are_read_like_a_prompt():
    said = "Never edit a migration once it is merged."
    assert [statement.text for statement in distill(f"/review {said}", "Done.")] == [said]
