"""Changes that a user or a client asks for: to one record, to a whole project, or to a branch."""

from collections.abc import Iterator, Sequence

from sqlalchemy import delete, insert, update

from atlaso.binding import accepting, is_binding, rules
from atlaso.brain.db.schema import project_moves
from atlaso.brain.memories import cutting, deleting, drafts
from atlaso.brain.memories.following import moves_of
from atlaso.brain.memories.requests import BranchFate, Edit, MoveProject
from atlaso.brain.memories.rows import Row, Transaction, changed, has_detail, m, owned, records, to_record
from atlaso.brain.memories.service import Service
from atlaso.brain.refusal import Refusal
from atlaso.errors import BadInput
from atlaso.forgetting import mentions
from atlaso.recall import rule_checks
from atlaso.records import MAX_TEXT, RETIRED, Record
from atlaso.records.visibility import moved_bank

_ENDS_A_DROP = {"forget_at": None}  # or the user's work on a note would be forgotten with it a moment later


class Editing(Service):
    def edit_own(self, user_id: str, record_id: str, request: Edit) -> Record:
        with self.write(user_id) as tx:
            row = tx.one(record_id)
            changes = _asked_changes(row, request, tx.now)
            require_givable(tx, row, changes)
            edited = tx.update(row, changes)
            if edited["text"] != row["text"]:
                tx.schedule_vacuum()
                deleting.ban_imports(tx, [row])
                cutting.withdraw(tx, [(row, edited["text"])])
                merged = deleting.merged_from(tx, [row], edited["text"])
                if merged:
                    deleting.remove(tx, merged)
                    edited = tx.one(row["id"])  # it is in force again
        return to_record(edited)

    def bind(self, user_id: str, record_id: str, binding: rules.Binding, seen: str) -> Record:
        """`seen` is the record's `accepting.version` as the user was shown it."""
        with self.write(user_id) as tx:
            row = tx.one(record_id)
            if row["kind"] not in ("note", "rule") or row["replaced_by"]:
                raise BadInput("only a note or a rule that still holds can bind")
            if accepting.version(to_record(row)) != seen:
                raise Refusal(409, "conflict", accepting.CHANGED)
            require_givable(tx, row, {"kind": "rule"})
            return to_record(bind(tx, row, binding))

    def binding_rules(self, user_id: str) -> list[Record]:
        with self.database.read() as conn:
            found = records(conn, owned(user_id, m.kind == "rule", has_detail("blocks", "protects")))
        return [rule for rule in found if is_binding(rule)]

    def count_fetches(self, user_id: str, fetched: Sequence[Record]) -> None:
        self.note_uses(user_id, [record["id"] for record in fetched])
        own_notes = [record["id"] for record in fetched if record["kind"] == "note" and "team" not in record]
        if own_notes:
            with self.write(user_id) as tx:
                for row in tx.by_ids(own_notes).values():
                    tx.rewrite(row, {"fetches": row.get("fetches", 0) + 1})

    def move_project(self, user_id: str, request: MoveProject) -> int:
        """Gives the number of records moved. It is safe to repeat."""
        source, target = request.source, request.target

        def move(tx: Transaction, chunk: list[Row]) -> None:
            _note_move(tx, request)
            for row in chunk:
                tags = drafts.with_scope(row["tags"], "project", target)
                tx.rewrite(row, {"project": target, "bank": moved_bank(row["bank"], source, target), "tags": tags})

        moved = self.in_chunks(user_id, owned(user_id, m.project == source), move)
        if not moved:  # with nothing left to move, what was forgotten must still stay so under the new key
            with self.write(user_id) as tx:
                keys = [source, *(earlier["source"] for earlier in moves_of(tx) if earlier["target"] == source)]
                if deleting.tombstones_of(tx, [deleting.import_ban(key) for key in keys]):
                    _note_move(tx, request)
        return moved

    def set_branch_fate(self, user_id: str, request: BranchFate) -> int:
        """Gives the number of records changed."""
        where = m.project == request.project, m.kind.in_(("note", "episode", "summary"))
        with self.write(user_id) as tx:
            on_a_branch = tx.find(*where, has_detail("branch", "replaced_on"))
            return sum(tx.update(row, _changes_by_fate(tx, row, request)) != row for row in on_a_branch)


def bind(tx: Transaction, row: Row, binding: rules.Binding) -> Row:
    """Makes a note or a rule its user's rule, which stops exactly this."""
    by_the_user = {"edited": True, "edited_at": tx.now, "tags": drafts.as_users_words(row["tags"]), "mentions": []}
    return tx.rewrite(row, rules.changes_by_binding(binding) | by_the_user | _ENDS_A_DROP)


def require_givable(tx: Transaction, row: Row, changes: Row) -> None:
    after = changed(row, changes)
    rule_checks.require_givable(to_record(row), to_record(after), rules_beside(tx, after))


def rules_beside(tx: Transaction, row: Row) -> Iterator[Record]:
    """Gives the rules of that row's project and bank. They are read only once they are asked for."""
    yield from map(to_record, tx.find(m.kind == "rule", m.project == row["project"], m.bank == row["bank"]))


def _asked_changes(row: Row, request: Edit, now: str) -> Row:
    scope = request.scope or ("project" if request.project else row["scope"])
    project = (request.project or row["project"]) if scope == "project" else None
    if request.scope == "project" and not project:
        raise BadInput("project: is needed to move a personal memory into a project")
    if len(request.text or "") > MAX_TEXT:
        raise BadInput(f"text: is longer than {MAX_TEXT:,} characters; shorten it")
    place = {"scope": scope, "project": project, "tags": drafts.with_scope(row["tags"], scope, project)}
    changes: Row = drafts.rewording(row, request) | place
    details = drafts.amendments(request.details)
    is_back_on_a_branch = request.brings_back and ("replaced_on" in details or "replaced_on" in row)
    if changed(row, changes) == row and not is_back_on_a_branch:
        return details  # alone they are a client's upkeep, and not the user's word
    if request.brings_back:
        details.setdefault("replaced_on", [])
    changes |= {**details, "edited": True, "edited_at": now, **_ENDS_A_DROP}
    if changes["kind"] != row["kind"]:  # a rule that is pinned again does not bind unasked
        changes |= dict.fromkeys((*rules.FIELDS, *rules.PROPOSAL_FIELDS))
        if changes["kind"] == "rule":
            changes |= rules.ON_EVERY_BRANCH
    is_reworded = changes["text"] != row["text"]
    if is_reworded:  # these were said of the old text
        changes |= {"missing": [], "moved": [], **mentions.labels_after_edit(changed(row, details), changes["text"])}
        changes["loaded_by"] = []  # a tool whose own file has the old text needs the correction most
    if not mentions.is_history(row):  # the user has made it their own
        changes["mentions"] = []
    if changes["kind"] in ("note", "rule") and (is_reworded or changes["kind"] != row["kind"]):
        changes |= {"writer": "user", "tags": drafts.as_users_words(changes["tags"])}
    return changes


def _note_move(tx: Transaction, request: MoveProject) -> None:
    """Earlier moves are kept pointing at where their memories now are, so that none forms a chain or a circle."""
    source, target, moves = request.source, request.target, project_moves.c
    out_of_target = delete(project_moves).filter_by(user_id=tx.user_id, source=target)
    tx.conn.execute(out_of_target.where(moves.lasting | (moves.target == source)))
    change = update(project_moves).filter_by(user_id=tx.user_id)
    tx.conn.execute(change.filter_by(target=source).values(target=target))
    repeat = change.filter_by(source=source, target=target).values(lasting=moves.lasting | request.lasting)
    if not tx.conn.execute(repeat).rowcount:
        tx.conn.execute(insert(project_moves).values(user_id=tx.user_id, at=tx.now, **request.model_dump()))


def _changes_by_fate(tx: Transaction, row: Row, request: BranchFate) -> Row:
    """A merged branch's notes hold everywhere, and so do the replacements that were made on it."""
    changes: Row = {}
    if row.get("branch") == request.branch:
        if request.fate == "merged" and row["kind"] == "note":  # a chat goes on saying where it took place
            changes["branch"] = ""
        changes["abandoned_at"] = row.get("abandoned_at", tx.now) if request.fate == "abandoned" else ""
    here = [entry for entry in row.get("replaced_on", []) if entry.partition(" ")[0] == request.branch]
    if here and request.fate == "merged":
        changes["replaced_on"] = [entry for entry in row["replaced_on"] if entry not in here]
        successor = here[-1].partition(" ")[2]
        if successor == RETIRED or tx.by_ids([successor]):  # or it was forgotten since
            changes["replaced_by"] = row["replaced_by"] or successor
    return changes
