import pytest
from hypothesis import given
from hypothesis import strategies as st

from atlaso.errors import BadInput
from atlaso.settings import Settings, parsers
from atlaso.settings.table import TABLE, data_folder

CONFIG = "# mine\nrecall_limit = 7\ntags = ['café']\n\n[claude-code]\nrecall_limit = 9\n"


def load(folder, content=None, tool=None, **env):
    if content is not None:
        (folder / "config.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return Settings(env, tool, str(folder))


def test_the_environment_beats_a_tools_section_then_the_file_then_the_default(tmp_path):
    assert load(tmp_path).recall_limit == 2
    assert load(tmp_path, CONFIG, "cursor").recall_limit == 7
    assert load(tmp_path, CONFIG, "claude-code").recall_limit == 9
    assert load(tmp_path, CONFIG, "claude-code", ATLASO_RECALL_LIMIT=" 2 ").recall_limit == 2


@pytest.mark.parametrize(
    "saved",
    [
        CONFIG.encode("utf-8-sig"),
        CONFIG.encode("utf-16"),
        CONFIG.replace("\n", "\r\n"),
        CONFIG.replace("\n", "\r"),
        f'version = "1"\n{CONFIG}',
        CONFIG.replace("\n", "  \n\n"),
        CONFIG.replace("recall_limit", "Recall-Limit").replace("claude-code", "Claude_Code"),
        CONFIG.replace("recall_limit", "ATLASO_RECALL_LIMIT").replace("9", '"9"'),
    ],
)
def test_a_config_as_people_save_it_reads_like_the_clean_one(tmp_path, saved):
    settings = load(tmp_path, saved, "claude-code")
    assert (settings.recall_limit, settings.tags, settings.warnings) == (9, ("café",), [])


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("recall_limit = 0", "recall_limit in config.toml must be a whole number from 1 to 50"),
        ("recal_limit = 7", "recal_limit in config.toml is not a setting"),
        ("recall_limit = ", "config.toml cannot be read"),
        (b"recall_limit = 7 # caf\xe9", "config.toml cannot be read"),
        ("version = 2", "from a newer atlaso"),
        ("scrub_patterns = ['ok', '(']", "number 2 is not"),
    ],
)
def test_a_bad_value_is_named_and_the_default_is_used(tmp_path, content, warning):
    settings = load(tmp_path, content)
    assert settings.recall_limit == 2
    assert [warning in message for message in settings.warnings] == [True]


@pytest.mark.parametrize(
    "slip",
    [
        'scrub_patterns = ["EMP-\\d{6}"]',
        'scrub_patterns = ["\\bEMP"]',
        "scrub_patterns = ['EMP-1', '*.corp.example']",
        "scrub_pattern = 'EMP-1'",
        "auto_capture = 'nope'",
        "autocapture = false",
        "disable = true",
        "bank = '{client}'",
        "[claude]\nauto_capture = false",
        "[cursor]\nobservations = 2",
    ],
)
def test_a_slip_in_a_privacy_setting_stops_capture_and_recall_whatever_the_environment_says(tmp_path, slip):
    settings = load(tmp_path, slip, "cursor", ATLASO_AUTO_CAPTURE="1")
    assert (settings.auto_capture, settings.auto_recall) == (False, False)
    with pytest.raises(BadInput, match=r"config\.toml.*until that is mended"):
        settings.require_privacy()


@pytest.mark.parametrize("slip", ["recal_limit = 7", "episode_days = 'long'", "[codex]\nauto_capture = 'nope'"])
def test_other_slips_stop_nothing(tmp_path, slip):
    assert load(tmp_path, slip, "cursor").auto_capture


@pytest.mark.parametrize("tag", ["manual", "Transcript", "source:user", "Scope: personal", "polarity:open"])
def test_a_tag_that_atlaso_acts_on_is_not_the_users_to_give(tag):
    with pytest.raises(ValueError, match="atlaso itself sets"):
        parsers.tags(f"team, {tag}")


@given(st.sampled_from(list(TABLE.values())), st.text() | st.from_regex(r"https?://[\[\]a1:.@/]{0,9}", fullmatch=True))
def test_any_text_in_a_variable_gives_a_value_or_a_warning_that_names_it(row, text):
    settings = Settings({row.variable: text}, folder="/nonexistent")
    assert row.key in settings.values or not text.strip() or settings.warnings[0].startswith(row.variable)
    settings.bank_for("cursor", "shop", "one")


@pytest.mark.parametrize(
    "typed", ["https://Brain.Example.test:443/", " https://brain.example.test ", "HTTPS://brain.example.test"]
)
def test_a_server_has_one_normal_form(typed):
    assert parsers.server(typed) == "https://brain.example.test"


@pytest.mark.parametrize(
    "typed", ["http://brain.example.test", "http://127.0.0.1.example.test", "brain", "https://a@b"]
)
def test_a_server_that_a_token_must_not_go_to_is_refused(typed):
    with pytest.raises(ValueError, match="must"):
        parsers.server(typed)


def test_the_data_folder_has_two_names():
    assert data_folder({"HOME": "/h"}) == "/h/.atlaso"
    assert data_folder({"HOME": "/h", "ATLASO_PATH": "~/b"}) == "/h/b"
    assert data_folder({"ATLASO_GLOBAL_PATH": "/a", "ATLASO_PATH": "/b"}) == "/a"


@pytest.mark.parametrize(
    ("typed", "patterns"),
    [
        (r"""['EMP-\d{6}', "Halvorsen"]""", (r"EMP-\d{6}", "Halvorsen")),
        (r'["EMP-\d+"]', (r"EMP-\d+",)),
        (r'["EMP-\\d+",]', (r"EMP-\d+",)),
        ("""["']key["']""", ("""["']key["']""",)),
        ("[A-Z]{3}\n[0-9]", ("[A-Z]{3}", "[0-9]")),
    ],
)
def test_patterns_that_are_typed_as_a_list_are_read_as_one(tmp_path, typed, patterns):
    assert Settings({"ATLASO_SCRUB_PATTERNS": typed}, folder=str(tmp_path)).scrub_patterns == patterns
