import pytest

from atlaso.brain.accounts import logins, teams, users


def join(brain, api, team, maintainer=False):
    user = users.User(api.user_id, users.name_of(brain.database, api.user_id))
    teams.add_member(brain.database, teams.named(brain.database, team), user, maintainer)


def leave(brain, api, team):
    user = users.User(api.user_id, users.name_of(brain.database, api.user_id))
    teams.remove_member(brain.database, teams.named(brain.database, team), user)


def browser_of(brain, api):
    client = brain.client()
    client.get("/open", params={"key": logins.new_link(brain.database, api.user_id)})
    return client


@pytest.fixture
def trio(brain):
    """The team `shop`: mia maintains it, and ada and bob are members."""
    teams.add(brain.database, "shop")
    people = [brain.user(name) for name in ("mia", "ada", "bob")]
    for person in people:
        join(brain, person, "shop", maintainer=person is people[0])
    return people
