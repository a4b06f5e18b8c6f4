from atlaso.domain.records import record_of
from atlaso.recall.eligibility import Situation
from tests.domain.support import record


def test_a_weak_match_goes_with_a_clear_one_and_never_in_its_place():
    texts = ("Invoices are rendered with Typst.", "The logo lies in the assets folder.")
    clear, weak = map(record, texts)
    matches = [selection.Match(clear, selection.FIRST + 0.1), selection.Match(weak, selection.OTHERS + 0.05)]

    def given(has):
        prompt = selection.Prompt("add the VAT number to the invoice template", Situation(), has, 5)
        return [each["text"] for each in selection.select(matches, prompt, source=None).given]

    assert given([]) == list(texts)
    assert given([clear["id"]]) == []


def test_the_best_matches_are_chosen_and_then_given_newest_first():
    scores = {"2026-01-01": 0.6, "2026-01-02": 0.5, "2026-01-03": 0.4}
    matches = [
        selection.Match(record_of({"client_id": day, "text": f"Said on {day}", "tags": [], "captured_at": day}), score)
        for day, score in scores.items()
    ]
    prompt = selection.Prompt("where are sessions stored?", Situation(), [], 2)
    given = selection.select(matches, prompt, source=None).given
    assert [each["stated_at"] for each in given] == ["2026-01-02", "2026-01-01"]
