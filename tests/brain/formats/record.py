"""Writes the present schema, with a few records, as SQL text. Usage: python -m tests.brain.formats.record"""

import re
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from sqlalchemy import update

from atlaso.brain.accounts.tables import connections
from atlaso.brain.accounts.tokens import hashed
from atlaso.brain.db.migrations import REVISIONS
from atlaso.records import record_id
from atlaso.records.week import dates
from tests.support.brain import LocalBrain, item
from tests.support.postgres import Postgres, programs

SHOP = "git.test/shop"
TOKEN = "the token of a device that was signed in"


def fill(url):
    with closing(LocalBrain(url)) as brain:
        ada = brain.user("ada")
        ada.store(
            item("We install with npm.", SHOP, client_id="npm", restored=True, replaced_by=record_id("pnpm")),
            item("We moved from npm to pnpm.", SHOP, client_id="pnpm", tags=["source:user"], tool="cursor"),
            item("We moved from npm to pnpm.", SHOP, client_id="repeat", tags=["source:user"]),
            item("Never force-push.", client_id="rule", kind="rule", bank="work"),
            item("Goal: 修复 the rounding bug.", SHOP, client_id="summary", kind="summary", session="s", revision=3),
            item("Soon forgotten.", client_id="forgotten"),
        )
        ada.delete(f"/v1/memories/{record_id('forgotten')}")
        ada.ask("/v1/counts", counter="0123abcd", days=[{"day": dates()[-1], "blocked": 2}])
        with brain.database.write() as conn:
            conn.execute(update(connections).values(token_hash=hashed(TOKEN)))


def sqlite_dump():
    """Not `iterdump`, which cannot read a full-text table that stores no content."""
    with tempfile.TemporaryDirectory() as folder:
        fill(f"{folder}/brain.db")
        with closing(sqlite3.connect(f"{folder}/brain.db")) as db:
            tables = db.execute("SELECT name, type FROM pragma_table_list WHERE schema = 'main' ORDER BY 1").fetchall()
            made_by_sqlite = {name for name, kind in tables if kind == "shadow" or name.startswith("sqlite_")}
            schema = db.execute("SELECT name, sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY type DESC, name")
            lines = [sql for name, sql in schema if name not in made_by_sqlite]
            for name, kind in tables:
                if kind == "virtual" or name == "sqlite_schema":
                    continue
                if name in made_by_sqlite:
                    lines.append(f"DELETE FROM {name}")
                columns = [column for (column,) in db.execute("SELECT name FROM pragma_table_info(?)", [name])]
                quoted = ", ".join(f'quote("{column}")' for column in columns)
                rows = db.execute(f"SELECT {quoted} FROM {name}")
                lines += [f"INSERT INTO {name} VALUES ({', '.join(row)})" for row in rows]
    return "".join(f"{line};\n" for line in ["BEGIN", *lines, "COMMIT"]).replace(" \n", "\n")


def postgres_dump():
    with Postgres() as postgres:
        fill(url := postgres.empty())
        dump = subprocess.check_output([programs() / "pg_dump", "--inserts", "--no-owner", url], text=True)
    # Comments, psql's own commands, and settings that older servers lack.
    return re.sub(r"(?m)^(?:--|\\|SET ).*\n", "", dump).replace(";\n\n\n\n", ";\n").replace(";\n\n\n", ";\n").lstrip()


if __name__ == "__main__":
    for name, dump in (("sqlite", sqlite_dump), ("postgres", postgres_dump)):
        Path(__file__).with_name(f"{REVISIONS[-1]}-{name}.sql").write_text(dump())
