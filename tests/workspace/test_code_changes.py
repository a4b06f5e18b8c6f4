import time

import pytest

from atlaso.records import record_of, timestamp
from atlaso.workspace.code_changes import check, symbols_in
from tests.support.repository import GitRepository

TAX = "def round_half_even(rate):\n    return rate\n" + "# rates\n" * 20


@pytest.fixture
def repo(tmp_path):
    repo = GitRepository(tmp_path / "shop")
    repo.commit("Start", {"src/tax.py": TAX, "src/sync.py": "x = 1\n", "a/util.py": "a\n", "b/util.py": "b\n"})
    return repo


def note(text, age=60, **details):
    return record_of(
        {"client_id": text, "text": text, "tags": [], "captured_at": timestamp(time.time() - age), **details}
    )


def checked(repo, record):
    return {**record, **check(str(repo.root), "main", [record]).get(record["id"], {})}


@pytest.mark.parametrize("named", ["src/tax.py", "tax.py"])
def test_a_note_follows_its_file_through_renames_and_back(repo, named):
    record = note(f"Rates in {named} are basis points.", files=["src/tax.py"])
    assert check(str(repo.root), "main", [record]) == {}
    for old, new in (("src/tax.py", "src/vat ü.py"), ("src/vat ü.py", "src/levy.py")):
        repo.git("mv", old, new)
        repo.commit("Rename")
        record = checked(repo, record)
        assert (record["files"], record["moved"], record["missing"]) == ([new], [f"{named} is now {new}"], [])
    repo.git("mv", "src/levy.py", "src/tax.py")
    repo.commit("Rename back")
    assert checked(repo, record)["moved"] == []


def test_a_deleted_file_is_missing_until_it_is_back_or_the_note_is_kept(repo):
    repo.git("rm", "-q", "src/sync.py")
    repo.commit("Tidy")
    record = checked(repo, note("sync.py must run before billing."))
    assert record["missing"] == ["src/sync.py"]
    assert checked(repo, {**record, "missing": [], "kept_at": timestamp(time.time())})["missing"] == []
    repo.git("revert", "--no-edit", "HEAD")
    assert checked(repo, record)["missing"] == []


def test_a_symbol_is_missing_only_when_no_file_has_it(repo):
    record = note("Totals go through round_half_even, as in numpy's round_decimal.")
    repo.commit("Move it", {"src/tax.py": "# rates\n", "src/money.py": "def round_half_even(): ...\n"})
    repo.commit("Copy it", {"src/copy.py": "round_half_even()\n"})
    repo.commit("Drop the copy", {"src/copy.py": ""})
    assert "missing" not in checked(repo, record)
    repo.commit("Drop it", {"src/money.py": "def round_half_even_v2(): ...\n"})
    assert (record := checked(repo, record))["missing"] == ["round_half_even"]
    repo.git("revert", "--no-edit", "HEAD")
    assert checked(repo, record)["missing"] == []


def test_what_says_nothing_against_a_note_leaves_it_alone(repo):
    repo.git("rm", "-q", "src/sync.py", "a/util.py")
    repo.commit("Tidy")
    repo.git("checkout", "-q", "-b", "spike")
    repo.git("rm", "-q", "src/tax.py")
    repo.commit("Try without")
    sound = [
        note("Rates in src/tax.py are basis points."),
        note("Helpers live in util.py."),
        note("Keys are in .env.local and config/local.json."),
        note("We removed src/sync.py, since billing pulls now."),
        note("Billing is nightly.", files=["src/sync.py", "src/tax.py"]),
        note("A new src/sync.py will push invoices.", age=-60),
        note("A file that another clone saw go: b/util.py", missing=["old.py"]),
    ]
    assert check(str(repo.root), "main", sound) == {}


def test_symbols_are_told_from_words_products_and_paths():
    text = "macOS TypeScript: useCart and `CartStore` call api.fetch_all or reload(); src/my_file.py has MAX_TRIES."
    assert symbols_in(text) == ["useCart", "CartStore", "fetch_all", "reload", "MAX_TRIES"]
