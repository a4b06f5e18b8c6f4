import json

from tests.support.repository import GitRepository
from tests.support.sandbox import Sandbox, notes

PIN = "Pin urllib3 below 3\n\nVersion 3 drops the ciphers of the bank's gateway, so the pin must stay."
CACHE = "Cache the cart\n\nIt was read on every request, which caused the slow checkout."


def test_commits_follow_once_imported(tmp_path):
    with Sandbox(tmp_path, ATLASO_EMBEDDING_MODEL="none") as box:
        shop = GitRepository(tmp_path / "shop", "git@git.example.test:acme/shop.git")
        shop.commit("Start", {"AGENTS.md": "# Deploying\n\n- Staging listens on port 6543.\n"})
        shop.commit(PIN, {"requirements.txt": "urllib3<3\n"})
        box.setup("claude-code", "codex")

        assert "Would import 1 memory" in box.run("import", "--from", "git", "--dry-run", cwd=shop.root).stdout
        cache = shop.commit(CACHE, {"cart.py": "cache = {}\n"})
        assert not notes(box.memories())
        assert "Imported 2 memories" in box.run("import", "--from", "git", cwd=shop.root).stdout
        assert "2 already known" in box.run("import", "--from", "git", shop.root).stdout
        (pin,) = notes(box.memories(), "urllib3")
        assert (pin["files"], pin["project"]) == (["requirements.txt"], "git.example.test/acme/shop")

        shop.git("revert", "--no-edit", cache)
        box.run("sync")
        old, new = sorted(notes(box.memories(), "Cache the cart"), key=lambda note: "reverted" in note["text"])
        assert old["replaced_by"] == new["id"]
        box.run("import", "--from", "git", "--no-follow", cwd=shop.root)
        shop.commit(CACHE.replace("cart", "menu"), {"menu.py": "pass\n"})
        box.run("sync")
        assert not notes(box.memories(), "menu")

        box.run("import", "AGENTS.md", cwd=shop.root)
        claude = box.chat("claude-code", shop.root)
        assert "Staging listens" not in claude.start()
        assert "(imported): Deploying: Staging listens" in claude.ask("which port does staging listen on?")
        codex = box.chat("codex", shop.root)
        assert "port 6543" not in codex.start() + codex.ask("which port does staging listen on?")


def test_a_projects_export_leaves_personal_notes_out_and_an_import_says_whose_they_are(tmp_path):
    with Sandbox(tmp_path, ATLASO_EMBEDDING_MODEL="none") as box:
        shop = box.project()
        box.run("remember", "Deploy with Kamal.", cwd=shop)
        box.run("remember", "Posts are Markdown.", cwd=box.project("acme/blog"))
        box.run("remember", "--personal", "I like tabs.")

        def exported(*flags):
            lines = box.run("export", "--project", ".", *flags, cwd=shop, LOGNAME="ada").stdout.splitlines()
            return {record["text"]: record.get("owner") for record in map(json.loads, lines)}

        assert exported() == {"Deploy with Kamal.": None}
        assert exported("--personal") == {"Deploy with Kamal.": None, "I like tabs.": "ada"}

        theirs = tmp_path / "theirs.jsonl"
        theirs.write_text(
            '{"text": "I like spaces.", "scope": "personal", "owner": "grace"}\n{"text": "Use Ruby 3."}\n'
        )
        assert "personal notes of grace" in box.answer("n", "import", theirs, cwd=shop).stderr
        box.run("import", theirs, "--skip-personal", cwd=shop)
        assert notes(box.memories(), "Ruby") and not notes(box.memories(), "spaces")
        assert "personal notes of grace" in box.run("import", theirs, cwd=shop).stdout
        assert notes(box.memories(), "spaces")
