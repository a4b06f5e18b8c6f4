import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from atlaso.hooks import live_test
from tests.support.sandbox import eventually


@pytest.mark.parametrize("heard", [True, False])
def test_doctor_reports_from_the_reply_which_paths_delivered(box, heard):
    box.setup("cursor")
    with ThreadPoolExecutor() as pool:
        doctor = pool.submit(box.run, "doctor", "--live", "Cursor", "--json", check=False)
        chat = box.chat("cursor")
        word = eventually(lambda: re.search(r"test word is ([\w-]+)", chat.start()))[1]
        chat.turn(live_test.PROMPT, f"The word is {word}." if heard else "I was given none.")
    done, first = doctor.result(), "delivered" if heard else "dropped"
    paths = {"session start": first, "prompt": "dropped", "after a tool": "no hook fired"}
    assert (json.loads(done.stdout)["paths"], done.returncode == 0) == (paths, heard)
    assert live_test.PROMPT in done.stderr
    assert "test word" not in box.chat("cursor").start()


def test_a_tool_that_is_not_set_up_is_refused_at_once(box):
    assert "atlaso setup --tool pi" in box.run("doctor", "--live", "pi", check=False).stderr
