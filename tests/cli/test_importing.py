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

        def standing(words):
            box.run("sync")
            return [note["text"] for note in notes(box.memories(), words) if not note["replaced_by"]]

        shop.commit('Reapply "Cache the cart" (#9)', {"cart.py": "cache = {}\n"})
        (restored,) = standing("Cache the cart")
        assert "slow checkout" in restored and "reverted" not in restored
        shop.commit("fix: revert #9", {"cart.py": "pass\n"})
        assert not standing("Cache the cart")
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


def test_a_folder_is_kept_in_step_with_its_files(tmp_path):
    record = "# {}\n\nDate: 2021-03-04\n\n## Status\n\nAccepted\n\n{}\n\n## Decision\n\nThe job queue runs on {}.\n"
    with Sandbox(tmp_path, ATLASO_EMBEDDING_MODEL="none") as box:
        shop = GitRepository(tmp_path / "shop", "git@git.example.test:acme/shop.git")
        files = {"a.md": "- Use tabs.\n", "b.md": "- Use pnpm.\n", "c.md": "- Use Kamal.\n", "bad.md": "\0" * 99}
        files["adr/0001-queue.md"] = record.format("1. Job queue", "", "Redis")
        shop.commit("Start", {f"docs/{name}": text for name, text in files.items()})
        box.setup("claude-code")
        docs = shop.root / "docs"

        def standing():
            return {n["text"]: n["imported_from"] for n in notes(box.memories()) if not n["replaced_by"]}

        done = box.run("import", "docs", "missing.md", cwd=shop.root, check=False)
        assert done.returncode and "bad.md is not UTF-8" in done.stderr and "missing.md: No such" in done.stderr
        assert "Imported 4 memories" in done.stdout

        (docs / "bad.md").unlink()
        (docs / "a.md").unlink()
        (docs / "b.md").rename(docs / "tools.md")
        (docs / "c.md").write_text("")
        box.run("import", ".", cwd=docs)
        first = "Job queue (accepted). The job queue runs on Redis. (docs/adr/0001-queue.md)"
        assert standing() == {"Use pnpm.": ["docs/tools.md"], first: ["docs/adr/0001-queue.md"]}

        (docs / "adr/0002-queue.md").write_text(record.format("2. Job queue", "Supersedes ADR-0001", "Postgres"))
        box.run("import", "docs/adr/0002-queue.md", cwd=shop.root)
        chat = box.chat("claude-code", shop.root)
        assert "queue" not in chat.start()
        given = chat.ask("what did we decide that the job queue runs on?")
        assert "2021-03-04 (imported)" in given and "Postgres" in given and "Redis" not in given

        box.run("pause", "--project", shop.root)
        assert "is paused" in box.run("import", "docs", cwd=shop.root, check=False).stderr
        assert "is paused" in box.run("import", docs, "--personal", check=False).stderr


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
