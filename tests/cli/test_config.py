import pytest

from tests.support.invented import letters


def test_set_keeps_comments_and_spelling_and_get_names_the_source(box):
    box.data.mkdir()
    config = box.data / "config.toml"
    config.write_bytes("\ufeff# mine\r\nRecall-Limit = 3  # few\r\n".encode())
    box.run("config", "set", "ATLASO_RECALL_LIMIT", "7")
    box.run("config", "set", "recall_limit", "9", "--tool", "codex")
    assert config.read_text().startswith("# mine\nRecall-Limit = 7  # few\n")
    assert box.json("config", "get", "recall_limit", "--tool", "codex") == {
        "key": "recall_limit",
        "value": 9,
        "source": "config.toml [codex]",
    }
    box.run("config", "unset", "recall_limit")
    assert box.run("config", "get", "recall_limit").stdout == "2\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("recal_limit", "3"), "did you mean recall_limit?"),
        (("recall_budget", "huge"), "must be one of low, mid, high"),
        (("server", "https://brain.example.test"), "atlaso connect --server"),
        (("debug", "1"), "is not valid TOML and was left alone"),
    ],
)
def test_what_cannot_be_set_is_refused_and_the_file_stays(box, arguments, cause):
    box.data.mkdir()
    (box.data / "config.toml").write_text("debug = \n")
    done = box.run("config", "set", *arguments, check=False)
    assert done.returncode == 1 and cause in done.stderr
    assert (box.data / "config.toml").read_text() == "debug = \n"


def test_secrets_are_hidden_and_stay_out_of_the_config_file(box):
    key, token = letters(30, 1), letters(30, 2)
    box.run("config", "set", "llm_url", "https://llm.example.test/v1")
    box.run("config", "set", "llm_key", stdin=f"{key}\n")
    shown = box.run("config", "get", ATLASO_TOKEN=token).stdout
    assert shown.count("(hidden)") == 2 and key not in shown and token not in shown
    assert box.files_holding(key) == [box.data / "llm.json"]


def test_the_shell_completes_commands(box):
    done = box.run(_ATLASO_COMPLETE="complete_bash", COMP_WORDS="atlaso rules s", COMP_CWORD="2")
    assert done.stdout.split() == ["sync"]
