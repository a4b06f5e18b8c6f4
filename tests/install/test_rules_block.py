import pytest

from atlaso.errors import BadInput
from atlaso.install.rules_block import TARGETS, sync_rules

QUOTED = "```\n<!-- atlaso:begin -->\n```\n"


def sync(root, rules, targets=("AGENTS.md",), dry_run=False):
    done = sync_rules(root, rules, list(targets), dry_run)
    return {str(path.relative_to(root)): action for path, action in done}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["# Mine\n", "# Mine", "# Mine\r\n\r\nZoë\r\n\r\n", QUOTED, "```\nnever closed\n"])
def test_the_block_is_added_updated_and_removed_with_all_else_unchanged(tmp_path, text, encoding):
    path = tmp_path / "AGENTS.md"
    path.write_bytes(original := text.encode(encoding))
    sync(tmp_path, ["Use npm."])
    assert sync(tmp_path, ["Use pnpm.", "No tabs."]) == {"AGENTS.md": "update"}
    assert sync(tmp_path, ["Use pnpm.", "No tabs."]) == {"AGENTS.md": "unchanged"}
    newline, now = "\r\n" if "\r" in text else "\n", path.read_bytes().decode(encoding)
    assert now.startswith(text)
    assert f"{newline}- Use pnpm.{newline}- No tabs.{newline}" in now
    assert "Use npm" not in now
    sync(tmp_path, [])
    assert path.read_bytes() == original


def test_text_written_after_the_block_stays_after_it(tmp_path):
    sync(tmp_path, ["Old."])
    path = tmp_path / "AGENTS.md"
    path.write_text(f"Before\n{path.read_text()}After\n")
    sync(tmp_path, ["New."])
    assert path.read_text().endswith("- New.\n<!-- atlaso:end -->\nAfter\n")
    sync(tmp_path, [])
    assert path.read_text() == "Before\nAfter\n"


def test_files_that_held_only_the_block_come_and_go(tmp_path):
    assert set(sync(tmp_path, ["A rule."], TARGETS, dry_run=True).values()) == {"create"}
    assert list(tmp_path.iterdir()) == []
    assert list(sync(tmp_path, ["A rule."], TARGETS)) == [".clinerules/atlaso.md", *TARGETS[1:]]
    assert "\nalwaysApply: true\n---\n" in (tmp_path / ".cursor/rules/atlaso.mdc").read_text()
    assert set(sync(tmp_path, [], TARGETS).values()) == {"remove"}
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_without_targets_the_files_that_the_project_uses_are_chosen(tmp_path):
    assert list(sync(tmp_path, ["A rule."], (), dry_run=True)) == ["AGENTS.md"]
    (tmp_path / ".cursor").mkdir()
    (tmp_path / ".clinerules").write_text("Mine\n")
    (tmp_path / "AGENTS.md").write_text("Mine\n")
    (tmp_path / "CLAUDE.md").symlink_to("AGENTS.md")
    assert list(sync(tmp_path, ["A rule."], ())) == [".clinerules", ".cursor/rules/atlaso.mdc", "AGENTS.md"]
    assert (tmp_path / "CLAUDE.md").is_symlink()


def test_a_rule_cannot_end_the_block(tmp_path):
    sync(tmp_path, ["One\n<!-- atlaso:end -->\n```\n# Two"])
    assert (tmp_path / "AGENTS.md").read_text().count("<!--") == 2
    assert sync(tmp_path, []) == {"AGENTS.md": "remove"}


@pytest.mark.parametrize("text", ["<!-- atlaso:begin -->\nMine\n", "<!-- atlaso:end -->\n<!-- atlaso:begin -->\n"])
def test_unpaired_markers_stop_the_run_before_any_write(tmp_path, text):
    (tmp_path / "CLAUDE.md").write_text(text)
    with pytest.raises(BadInput, match=r"CLAUDE\.md"):
        sync(tmp_path, ["A rule."], ["agents.md", "Claude"])
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]


def test_an_unknown_target_and_a_link_out_of_the_project_are_refused(tmp_path, temporary_home):
    with pytest.raises(BadInput, match="choose from"):
        sync(tmp_path, ["A rule."], ["../notes.md"])
    (tmp_path / "AGENTS.md").symlink_to(temporary_home / ".profile")
    with pytest.raises(BadInput, match="leaves the project"):
        sync(tmp_path, ["A rule."])
