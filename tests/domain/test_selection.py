from atlaso.domain import selection
from atlaso.domain.eligibility import Situation
from atlaso.domain.records import record_of


class NoHistory:
    def disputes(self, older, newer):
        return False

    announces_change = disputes


def test_a_weak_match_goes_with_a_clear_one_and_never_in_its_place():
    texts = ("Invoices are rendered with Typst.", "The logo lies in the assets folder.")
    clear, weak = (record_of({"client_id": text, "text": text, "tags": []}) for text in texts)
    matches = [selection.Match(clear, selection.FIRST + 0.1), selection.Match(weak, selection.OTHERS + 0.05)]

    def given(has):
        prompt = selection.Prompt("add the VAT number to the invoice template", Situation(), has, 5)
        return [record["text"] for record in selection.select(matches, prompt, NoHistory()).given]

    assert given([]) == list(texts)
    assert given([clear["id"]]) == []
