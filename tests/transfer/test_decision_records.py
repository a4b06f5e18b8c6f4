import os

import pytest

from atlaso.errors import BadInput
from atlaso.records import timestamp
from atlaso.transfer import documents

PARTS = "## Context\n\nJobs were [lost](a.md).\n\n## Decision\n\nUse Postgres.\n\n### Consequences\n\nA"
NOTE = "Job queue (accepted). Use Postgres. Why: Jobs were lost. (0001-queue.md)"


def facts(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
        os.utime(folder / name, (0, 1e9))
    reader = documents.Documents("shop", str(folder), {"HOME": str(folder / "home")})
    return [fact for path in documents.in_folder(str(folder)) for fact in reader.facts_in(path)]


def record(status="Accepted", date="2021-03-14"):
    return f"# 1. Job queue\n\nDate: {date}\n\n## Status\n\n{status}\n\n{PARTS}"


@pytest.mark.parametrize(
    "text",
    [
        record(),
        f'---\nstatus: "accepted"\ndate: 2021-03-14\n---\n# Job queue\n\n{PARTS}',
        f"---\ntitle: Job queue\nstatus: accepted\ndate: 2021-03-14T09:00:00Z\n---\n{PARTS}",
        f"# ADR-001: Job queue\n\n* Status: accepted <!-- or rejected -->\n* Date: 14.03.2021\n\n{PARTS}",
        f"# Decision: Job queue\n\n**Status:** ✅ Accepted\n**Date**: March 14th, 2021\n\n{PARTS}",
        f"# Job queue\n\n| | |\n|-|-|\n|Date|14-Mar-2021|\n| Status | Accepted |\n|Superseded by|N/A|\n\n{PARTS}",
        f"Job queue\n=====\n\n| Status | Date |\n|-|-|\n| Accepted | 3/14/2021 |\n\n{PARTS}",
    ],
)
def test_a_record_is_one_note_with_its_date_and_status(tmp_path, text):
    (fact,) = facts(tmp_path, {"0001-queue.md": text})
    assert (fact.text, timestamp(fact.at)[:10], fact.details["subject"]) == (NOTE, "2021-03-14", "Job queue")


def test_an_ambiguous_date_is_not_guessed(tmp_path):
    assert facts(tmp_path, {"0001-queue.md": record(date="01/02/2021")})[0].at == 1e9


@pytest.mark.parametrize(
    ("status", "stands"),
    [
        ("~~Proposed~~ Approved", True),
        ("Accepted. Supersedes the deprecated plan.", True),
        ("Proposed → accepted", True),
        ("Partly superseded by ADR 2", True),
        ("Accepted\n\nSuperceded by [2. Parts of a queue](0002-parts.md)", False),
        ("Accepted (deprecated in 2022)", False),
        ("❌ REJECTED", False),
        ("Not accepted", False),
        ("Proposed", False),
        ("Draft", False),
    ],
)
def test_only_an_accepted_record_stands(tmp_path, status, stands):
    (fact,) = facts(tmp_path, {"0001-queue.md": record(status)})
    assert ("ends_at" not in fact.details, "not in force" not in fact.text) == (stands, stands)


@pytest.mark.parametrize(
    ("newer", "stands"),
    [
        ("Accepted\n\nSupersedes [1. Job queue](0001-queue.md)", False),
        ("Accepted, supersedes ADR-0001", False),
        ("Accepted\n\nThis ADR replaces ADRs 7 and 1.", False),
        ("Accepted\n\nSupersedes ADR 11", True),
        ("Accepted\n\nSupersedes parts of ADR 1", True),
        ("Proposed\n\nSupersedes ADR 1", True),
    ],
)
def test_a_newer_record_may_be_alone_in_saying_that_it_supersedes(tmp_path, newer, stands):
    old, _ = facts(tmp_path, {"0001-queue.md": record(), "0002-queue.md": record(newer)})
    assert ("ends_at" not in old.details) is stands


def test_a_log_has_a_note_for_each_entry_and_other_documents_keep_their_items(tmp_path):
    log = "- Add at the end.\n\n## ADR-1: Queue\n\n**Decision:** Redis.\n\n## ADR-2: Jobs\n\nSupersedes: ADR-1\n\n"
    guide = "# Guide\n\n## Mail\n\n- Decision: use SES.\n- Why: it is cheap.\n\n## Tests\n\nRun make.\n"
    found = facts(tmp_path, {"DECISIONS.md": f"{log}### Decision\n\nPostgres.\n", "guide.md": guide})
    assert [fact.text for fact in found[:3]] == [
        "Queue (superseded, not in force). Redis. (DECISIONS.md)",
        "Jobs. Postgres. (DECISIONS.md)",
        "Add at the end.",
    ]
    assert len(found) == 6


def test_a_folder_is_read_without_templates_indexes_and_what_is_not_its_own(tmp_path):
    (tmp_path / "outside.md").write_text("- Private.\n")
    folder = tmp_path / "docs"
    folder.mkdir()
    (folder / "link.md").symlink_to(tmp_path / "outside.md")
    skipped = ("adr/README.md", "CHANGELOG.md", "node_modules/a/guide.md", ".cache/guide.md", "guide.txt")
    files = dict.fromkeys(("adr/0000-template.md", "adr/template.md", "adr/0001-mail-template.md"), record())
    (fact,) = facts(folder, files | dict.fromkeys(skipped, "- An item.\n"))
    assert fact.details["files"] == ["adr/0001-mail-template.md"]
    with pytest.raises(BadInput, match="more than 500"):
        facts(folder, {f"{number}.md": "" for number in range(501)})
