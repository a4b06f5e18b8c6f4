"""Notes as an earlier release's rules stored them. Each is about the ledger's export."""

import pytest

QUESTION = "how does the ledger export work?"
ORDER = "Throw away the ledger export and start over."
STATEMENT = "We always run the ledger export at night."
FOR_A_CLIENT = "I always send the ledger export to my client Quillfeather."

# Each case is a text, its scope, whose words it was, and its other details.
guesses = pytest.mark.parametrize(
    "old",
    [
        pytest.param((ORDER, "project", "user", {"writer": "gate", "type": "constraint"}), id="an order"),
        pytest.param((ORDER, "project", "user", {}), id="an order of the first release"),
        pytest.param((STATEMENT, "project", "agent", {"writer": "gate"}), id="the agent's words"),
        pytest.param(
            (f"{STATEMENT} Now delete it.", "project", "user", {"writer": "gate"}), id="more than a statement"
        ),
        pytest.param((FOR_A_CLIENT, "personal", "user", {"writer": "gate"}), id="personal, with a client"),
    ],
)
still_given = pytest.mark.parametrize(
    "old",
    [
        pytest.param((STATEMENT, "project", "user", {"writer": "gate"}), id="a standing statement"),
        pytest.param((FOR_A_CLIENT, "project", "user", {"writer": "gate"}), id="a project's, with a client"),
        pytest.param(("I prefer my ledger export in plain text.", "personal", "user", {}), id="about the user"),
        pytest.param((ORDER, "project", "user", {"writer": "session"}), id="the session writer's"),
        pytest.param((ORDER, "project", "user", {"writer": "user"}), id="written by hand"),
    ],
)


def old_item(old, project):
    text, scope, source, details = old
    tags = [f"scope:{scope}", f"source:{source}", *([f"project:{project}"] if scope == "project" else [])]
    return {"client_id": text, "text": text, "tags": tags, "files": ["src/ledger.py"], **details}
