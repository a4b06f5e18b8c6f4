import copy
import json
import random
import re

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from atlaso.hosts.base.payload import at
from atlaso.install import toml
from atlaso.system import jsonc

STRINGS = st.text('ab/*"\\,}] é', max_size=4)
SCALARS = st.none() | st.booleans() | st.integers(-9, 9) | STRINGS
VALUES = st.recursive(
    SCALARS, lambda v: st.lists(v, max_size=3) | st.dictionaries(STRINGS, v, max_size=3), max_leaves=8
)
GAPS = ["", "", " ", "\n", "\n  ", "\r\n\t", ' // NOTE "}, \n', "/* NOTE ,]\n*/", "\n// NOTE\n"]


@st.composite
def documents(draw):
    """A value, and its text with any spacing, comments and trailing commas."""
    style = random.Random(draw(st.integers()))

    def gap():
        return style.choice(GAPS)

    def typed(value):
        if isinstance(value, dict):
            parts, ends = [f"{json.dumps(key)}{gap()}:{gap()}{typed(inner)}" for key, inner in value.items()], "{}"
        elif isinstance(value, list):
            parts, ends = [typed(inner) for inner in value], "[]"
        else:
            return json.dumps(value, ensure_ascii=False)
        trailing = "," if parts and style.random() < 0.3 else ""
        return ends[0] + ",".join(gap() + part + gap() for part in parts) + trailing + gap() + ends[1]

    value = draw(st.dictionaries(STRINGS, VALUES, max_size=3))
    return value, gap() + typed(value) + gap()


def containers(value, path=()):
    if isinstance(value, dict | list):
        yield path
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from containers(value[key], (*path, key))


def is_within(text, longer):
    rest = iter(longer)
    return all(character in rest for character in text)


@settings(max_examples=150)
@given(documents(), VALUES, st.data())
def test_adding_changes_no_other_character_and_removing_undoes_it(document, new, data):
    value, text = document
    assert jsonc.loads(text) == value
    expected = copy.deepcopy(value)
    path = data.draw(st.sampled_from(list(containers(value))))
    parent = at(expected, *path)
    key, was_empty = "new" if isinstance(parent, dict) else len(parent), not parent
    parent.update(new=new) if isinstance(parent, dict) else parent.append(new)

    added = jsonc.put(text, (*path, key), new)
    assert jsonc.loads(added) == expected
    undone = jsonc.remove(added, (*path, key))
    assert jsonc.loads(undone) == value
    if was_empty:  # the space inside an empty container is not kept
        assert "".join(undone.split()) == "".join(text.split())
    else:
        assert is_within(text, added)
        assert undone == text


@settings(max_examples=150)
@given(documents(), SCALARS, st.data())
def test_any_item_can_be_replaced_or_removed(document, new, data):
    value, text = document
    path = data.draw(st.sampled_from(list(containers(value))))
    parent = at(value, *path)
    assume(parent)
    key = data.draw(st.sampled_from(list(parent if isinstance(parent, dict) else range(len(parent)))))
    holds_no_comment = isinstance(parent, list) and not isinstance(parent[key], dict | list)
    parent[key] = new
    assert jsonc.loads(jsonc.put(text, (*path, key), new)) == value
    del parent[key]
    removed = jsonc.remove(text, (*path, key))
    assert jsonc.loads(removed) == value
    assert not holds_no_comment or removed.count("NOTE") == text.count("NOTE")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", '{\n  "b": [\n    2\n  ]\n}\n'),
        ("// mine", '// mine\n{\n  "b": [\n    2\n  ]\n}\n'),
        ('{"a": 1}', '{"a": 1, "b": [2]}'),
        ('{\r\n\t"a": 1 // mine\r\n}', '{\r\n\t"a": 1, // mine\r\n\t"b": [\r\n\t\t2\r\n\t]\r\n}'),
        ('{\n    "a": 1,\n}', '{\n    "a": 1,\n    "b": [\n        2\n    ],\n}'),
        ('{"b": [0], "b": []}', '{"b": [0], "b": [\n  2\n]}'),
    ],
)
def test_an_addition_takes_the_files_style(text, expected):
    assert jsonc.put(text, ("b", 0), 2) == expected


@pytest.mark.parametrize(
    "text",
    [
        '{"a": 1',
        '{"a": 1} x',
        '{"a" 1}',
        "{a: 1}",
        "{,}",
        '{"a": 1 "b": 2}',
        "[1,,]",
        "{} /* open",
        "[NaN]",
        "[" * 5_000,
    ],
)
def test_what_is_not_json_is_refused(text):
    with pytest.raises(ValueError, match=r"line 1|not JSON|deeply"):
        jsonc.loads(text)


SERVER, ENTRY = ("mcp_servers", "atlaso"), {"command": '/home/Zoë "Dev"/bin', "args": ["mcp"]}


@pytest.mark.parametrize(
    "text",
    [
        "",
        '# mine\nmodel = "x"\n',
        'model = "x"\r\n\r\n[mcp_servers.theirs] # mine\r\ncommand = "y"\r\n',
        '[mcp_servers.theirs]\ncommand = "y"\n\n# about the profile\n[profiles.a]\nmodel = "x"\n',
        'mcp_servers.theirs.command = "y"\n',
        "[mcp_servers]\n",
    ],
)
def test_a_toml_table_goes_at_the_end_and_comes_out_again(text):
    added = toml.put(text, SERVER, ENTRY)
    assert added.startswith(text)
    assert at(toml.loads(added), *SERVER) == ENTRY
    assert "\r" not in text or not re.search("[^\r]\n", added)
    assert toml.remove(added, SERVER) == text


def test_a_toml_inline_table_takes_an_inline_entry():
    text = 'mcp_servers = { theirs = { command = "y" } } # mine\n'
    added = toml.put(text, SERVER, ENTRY)
    assert toml.loads(added) == {"mcp_servers": {"theirs": {"command": "y"}, "atlaso": ENTRY}}
    removed = toml.remove(added, SERVER)
    assert toml.loads(removed) == toml.loads(text)
    assert removed.endswith("# mine\n")


def test_removing_a_toml_table_takes_its_subtables_and_keeps_the_comment_on_the_next():
    later = '\n# about the profile\n[profiles.a]\nmodel = "x"\n'
    text = toml.put("a = 1\n", SERVER, ENTRY) + '\n[mcp_servers.atlaso.tools.recall]\napproval_mode = "auto"\n' + later
    assert toml.remove(text, SERVER) == "a = 1\n" + later
