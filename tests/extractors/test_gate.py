import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import atlaso
from atlaso.errors import AtlasoError
from atlaso.extractors.rules import cues
from atlaso.extractors.rules.gate import MAX_FINDING, MAX_LEAD, conclusion, distill, is_filler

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


def test_a_long_reply_leaves_its_conclusion_behind_the_symptom():
    (note,) = distill("big uploads fail. find out why", INVESTIGATION)
    assert note == (
        "big uploads fail. find out why → The proxy buffers request bodies on a 64 MB tmpfs, so larger files fail "
        "halfway. `proxy_request_buffering` must be off for /upload.",
        "project",
        "cautionary",
        "agent",
    )


def test_a_bare_yes_leaves_the_outcome_alone():
    (text,) = texts("yes", INVESTIGATION)
    assert text.startswith("The proxy buffers")


def test_a_traceback_leads_with_its_error_line():
    prompt = 'Traceback (most recent call last):\n  File "up.py", line 9, in send\n    post(body)\nOSError: disk full'
    (text,) = texts(prompt, INVESTIGATION)
    assert text.startswith("OSError: disk full → The proxy")


def test_a_late_finding_leaves_the_users_statement_first_and_unchanged():
    prompt = "We decided that this repo always uses Caddy. Why do big uploads fail?"
    early, late = distill(prompt, ""), distill(prompt, INVESTIGATION)
    assert [statement.source for statement in late] == ["user", "agent"]
    assert late[:1] == early
    assert "Caddy" not in late[1].text


def test_a_decision_is_found_at_the_end_of_a_long_paste():
    paste = "\n".join(f"Item {number} was looked at." for number in range(500))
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


def test_a_conclusion_is_the_finding_or_else_the_work_done():
    assert conclusion(INVESTIGATION, 200).startswith("The proxy buffers")
    routine = "Let me look at the form.\n\nAdded the phone field. All tests pass.\n\nWant me to commit?"
    assert conclusion(routine, 200) == "Added the phone field. All tests pass."
    assert conclusion("", 200) == ""


PIECES = ["we always use ", "I prefer ", "the root cause is ", "```", "\n", "\n\n", "- ", "> ", "# ", ":", ". ", "`"]
messy = st.lists(st.sampled_from([*PIECES, '"', "必须", "\ud83d", "x" * 500]) | st.text(max_size=8)).map("".join)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(messy, messy, st.integers(0, 300))
def test_any_text_gives_short_single_lines(prompt, reply, limit):
    statements = distill(prompt, reply)
    assert len(statements) <= 3
    for statement in statements:
        assert 0 < len(statement.text) <= MAX_LEAD + len(" → ") + MAX_FINDING
        assert len(statement.text.splitlines()) == 1
        assert statement.source == "user" or statement.scope == "project"
    assert len(conclusion(reply, limit)) <= limit


def test_data_of_another_version_is_refused(tmp_path, monkeypatch):
    (tmp_path / "cues.txt").write_text("# cues\nversion 2\n")
    monkeypatch.setattr(cues, "DATA", str(tmp_path))
    with pytest.raises(AtlasoError, match="install atlaso again"):
        cues.read_data("cues.txt")


def test_the_gate_runs_on_the_standard_library_alone():
    root = str(Path(atlaso.__file__).parent.parent)
    code = f"import sys; sys.path.insert(0, {root!r}); from atlaso.extractors.rules.gate import distill; "
    code += "print(distill('We always use Nix in this repo.', 'Done.')[0].scope)"
    assert subprocess.check_output([sys.executable, "-I", "-S", "-c", code], text=True) == "project\n"
