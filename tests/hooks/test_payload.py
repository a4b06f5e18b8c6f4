import json
import os
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from atlaso.hooks.payload import MAX_BYTES, TooMuch, read_payload

values = st.recursive(
    st.none() | st.integers() | st.text(), lambda inner: st.dictionaries(st.text(), inner, max_size=3)
)


def read(content, *, closed, already=0, seconds=5):
    source, sink = os.pipe()
    with open(source, "rb"), open(sink, "wb", buffering=0) as writer:
        writer.write(content[already:])
        if closed:
            writer.close()
        return read_payload(source, bytearray(content[:already]), time.monotonic() + seconds)


@settings(max_examples=60)
@given(st.dictionaries(st.text(), values, max_size=4), st.integers(0, 2), st.integers(0, 60), st.booleans())
def test_the_first_object_is_read_wherever_the_stream_was_split_and_even_if_it_stays_open(
    payload, marks, split, closed
):
    content = ("\ufeff" * marks + json.dumps(payload, ensure_ascii=False) + "\r\n").encode()
    assert read(content, closed=closed, already=split) == payload


@given(st.binary(max_size=200))
def test_any_bytes_give_an_object(content):
    assert isinstance(read(content, closed=True), dict)


@pytest.mark.parametrize("content", [b"", b'{"a": "b', b"[1]", b"null", b"\xff\xfe", b'{"a":' * 5000])
def test_a_stream_that_holds_no_object_gives_an_empty_one(content):
    assert read(content, closed=True) == {}


def test_an_unfinished_object_on_an_open_stream_ends_at_the_deadline():
    assert read(b'{"a": "b', closed=False, seconds=0.05) is None


def test_what_follows_the_object_is_ignored():
    assert read(b'{"a": 1}\n{"a": 2', closed=False) == {"a": 1}


def test_a_large_payload_that_is_still_arriving_at_the_deadline_is_given_up():
    with pytest.raises(TooMuch):
        read(b'{"a": "' + b"x" * 2_000_000, closed=False, already=2_000_000, seconds=0.05)


def test_a_payload_over_the_limit_is_refused():
    with pytest.raises(TooMuch):
        read(b'{"a": "' + b"x" * MAX_BYTES + b'"}', closed=True, already=MAX_BYTES)
