"""The published connectors name no protocol, no kind and no mode."""

from tests.support.brain import item

FACT = "We decided that thumbnails are always made with libvips."


def test_what_they_send_is_kept(brain, ada):
    items = [item(FACT, tags=["cursor", "auto"]), item("yes"), item("Port 6543", tags=[])]
    results = brain.client(ada.token).post("/v1/memories/batch", json={"items": items}).json()["results"]
    assert [result["client_id"] for result in results] == [sent["client_id"] for sent in items]
    assert {record["text"] for record in ada.everything()} == {FACT, "yes", "Port 6543"}


def test_they_get_nothing_unrelated_and_no_replaced_note(brain, ada):
    ada.add("Thumbnails are made with Pillow.", replaced_by=ada.add(FACT))
    connector = brain.client(ada.token)

    def given(path, **query):
        reply = connector.get(path, params=query).json()
        return [record["content"] for record in reply.get("results", reply.get("deposits"))]

    assert given("/v1/recall", q="what are thumbnails made with?") == given("/v1/memories") == [FACT]
    assert given("/v1/recall", q="write a poem about a walrus who always sings sea shanties at dawn") == []
    assert len(given("/v1/recall", q="thumbnails", mode="search")) == 2
