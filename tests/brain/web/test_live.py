"""The event stream of a served brain."""

import httpx

from atlaso.brain.accounts import logins
from atlaso.brain.web import live


def test_a_write_through_another_brain_is_announced_and_a_stop_ends_the_stream(brain, ada, database_url, serve):
    served = serve(database_url=database_url)
    with httpx.Client(base_url=served.url, trust_env=False, timeout=20) as client:
        client.get("/open", params={"key": logins.new_link(brain.database, ada.user_id)})
        with client.stream("GET", "/events") as stream:
            events = (line for line in stream.iter_lines() if line.startswith(("data:", "event:")))
            before = next(events)
            ada.add("Written elsewhere.")
            after = next(event for event in events if event != before)
            assert after.startswith("data: ")
            assert served.stop() == 0
            assert set(events) <= {after}  # a stream that was cut off would raise, and one that ran out would renew


def test_a_stream_ends_by_itself_before_a_proxy_would_cut_it(logged_in, monkeypatch):
    monkeypatch.setattr(live, "STREAM_SECONDS", 0)
    assert logged_in.get("/events").text.endswith("\n\nevent: renew\ndata:\n\n")


def test_a_page_drawn_for_another_user_is_told_to_leave(logged_in):
    assert logged_in.get("/events?user=another").text.endswith("event: logout\ndata:\n\n")


def test_without_a_login_the_stream_says_only_that(brain):
    assert brain.client().get("/events").text == "retry: 2000\n\nevent: logout\ndata:\n\n"
