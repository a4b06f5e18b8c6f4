"""Which project each folder on this device belongs to, so that it stays one project when its key changes.

A folder's own key follows from its remote or its path. When that changes, the folder keeps its project until the
daemon has had the brain move the memories, so nothing is missing meanwhile, offline either.
"""

import os
import sqlite3
import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

from atlaso.records import timestamp
from atlaso.records.visibility import Move, moved_bank
from atlaso.scrubbing.cleaning import valid_unicode
from atlaso.store import pauses
from atlaso.store.database import DeviceDatabase
from atlaso.store.pauses import PauseReach
from atlaso.store.sessions import IN_VIEW, PROJECT
from atlaso.workspace.git import Branch, Repository, repository_at
from atlaso.workspace.project import Site, project_key, remote_key, site_of, window_key

_KEPT_CHAT_DAYS = 365
_MOST_FOLDERS = 500


class Folder(NamedTuple):
    root: str
    project: str


class Projects:
    def __init__(self, db: DeviceDatabase, data_folder: str) -> None:
        self._db, self._data_folder = db, data_folder

    def of_key(self, key: str) -> str:
        sql = """SELECT coalesce((SELECT project FROM project_names WHERE name = ?1),
            (SELECT project FROM folders WHERE own_key = ?1 ORDER BY seen_at DESC), ?1)"""
        return str(self._db.value(sql, key))

    def of_folder(self, workspace: str | None, remote: str | None = None) -> Folder | None:
        """Notes a folder that is new, or whose key has changed. `remote` helps if the folder is gone."""
        site = site_of(workspace)
        return self.of_site(site, remote) if site else None

    def look_up(self, path: str) -> Folder | None:
        """Gives the project that a path lies in, and notes nothing."""
        site = site_of(path)
        if not site:
            return None
        known = self._db.row("SELECT own_key, project FROM folders WHERE root = ?", valid_unicode(site.root))
        is_current = known and known["own_key"] == site.key
        return Folder(site.root, known["project"] if known and is_current else self.of_key(valid_unicode(site.key)))

    def of_site(self, site: Site, remote: str | None = None) -> Folder:
        root, repository, key = site
        if not root:
            return Folder("", self.of_key(key))
        if not os.path.isdir(root) or root != valid_unicode(root):
            return Folder(root, self._of_removed(valid_unicode(root), remote) or self.of_key(valid_unicode(key)))
        clone = repository.identity() if repository else ""
        known = self._db.row("SELECT * FROM folders WHERE root = ?", root)
        if known and (known["own_key"], known["clone"]) == (key, clone):
            return Folder(root, known["project"])
        with self._db.transaction():
            if not known or known["clone"] not in ("", clone):  # a moved folder, a worktree, or a new clone
                known = self._db.row("SELECT * FROM folders WHERE clone = ? AND clone != ''", clone)
            project = self._after_change(known, key, repository) if known else self._of_new_folder(key, repository)
            first_seen_at = known["seen_at"] if known else timestamp(time.time())
            self._db.run("REPLACE INTO folders VALUES (?, ?, ?, ?, ?)", root, clone, key, project, first_seen_at)
            if clone:
                self._db.run("UPDATE folders SET own_key = ?, project = ? WHERE clone = ?", key, project, clone)
        return Folder(root, project)

    def root_of_chat(self, tool: str, session: str, workspace: str | None) -> str | None:
        """Gives the folder in which the chat began, wherever its shell has gone since."""
        began = self._db.value("SELECT workspace FROM chat_folders WHERE tool = ? AND session = ?", tool, session)
        if not began and workspace and os.path.isabs(workspace) and workspace == valid_unicode(workspace):
            self._db.run("REPLACE INTO chat_folders VALUES (?, ?, ?, ?)", tool, session, workspace, time.time())
        return began or workspace

    def paused(self, *, everywhere_too: bool = True) -> PauseReach:
        """Raises if it cannot tell what is paused, so that nothing is captured."""
        return PauseReach(self, self._data_folder, everywhere_too)

    def folders(self) -> list[Folder]:
        """Gives those that still exist, the latest first."""
        rows = self._db.rows("SELECT root, project FROM folders ORDER BY seen_at DESC LIMIT ?", _MOST_FOLDERS)
        return [Folder(*row) for row in rows if os.path.isdir(row["root"])]

    def all_roots(self) -> list[str]:
        """Gives those that are gone too."""
        return self._db.column("SELECT root FROM folders")

    def roots_of(self, project: str) -> list[str]:
        """Gives the folders that the project has on this device or, if all are gone, those that it had."""
        roots = self._db.column("SELECT root FROM folders WHERE project = ?", project)
        return list(filter(os.path.isdir, roots)) or roots

    def of_window(self, projects: Collection[str]) -> str:
        """Gives the key of a window that holds these projects, and notes them, since a pause of one covers it."""
        key = window_key(projects)
        for project in set(projects) - set(self.in_window(key)):
            self._db.run("INSERT OR IGNORE INTO marks VALUES (?, ?)", f"window:{key} {project}", time.time())
        return key

    def in_window(self, key: str) -> list[str]:
        return self._marked(f"window:{key} ")

    def former_keys(self, project: str) -> list[str]:
        """Gives the keys whose memories were moved into it. An imported note keeps the id that it had there."""
        return self._marked(f"former:{project} ")

    def _marked(self, prefix: str) -> list[str]:
        sql = "SELECT substr(name, length(?1) + 1) FROM marks WHERE substr(name, 1, length(?1)) = ?1"
        return self._db.column(sql, prefix)

    def pending_moves(self) -> dict[str, str]:
        return self._db.pairs("SELECT source, target FROM pending_moves ORDER BY rowid")

    def finish_move(self, source: str) -> None:
        self._db.run("DELETE FROM pending_moves WHERE source = ?", source)

    def follow(self, moves: Iterable[Move]) -> None:
        """Takes up moves that the brain has made. Any may be given again."""
        with self._db.transaction():
            for move in moves:
                source, target = move["source"], move["target"]
                self._db.run("INSERT OR IGNORE INTO marks VALUES (?, ?)", f"former:{target} {source}", time.time())
                # A clone made after a rename, of what now has the old name, is not the renamed project.
                sql = "UPDATE folders SET project = ? WHERE project = ? AND (? OR seen_at <= ?)"
                is_news = self._db.run(sql, target, source, move["lasting"], move["at"]) > 0
                named = self._db.value("SELECT project FROM project_names WHERE name = ?", source)
                if move["lasting"] and named != target:
                    self._db.run("DELETE FROM project_names WHERE name = ?", target)
                    self._db.run("REPLACE INTO project_names VALUES (?, ?)", source, target)
                    is_news = True
                if is_news:
                    self._refile(source, target)
                    self._request_move(source, target)  # for what this device has sent under the old key since

    def branch(self, clone: str, name: str) -> Branch:
        row = self._db.row("SELECT name, start, tip FROM branches WHERE clone = ? AND name = ?", clone, name)
        return Branch(*row) if row else Branch(name)

    def keep_branches(self, clone: str, branches: Iterable[Branch]) -> None:
        with self._db.transaction():
            self._db.run("DELETE FROM branches WHERE clone = ?", clone)
            for branch in branches:
                self._db.run("INSERT INTO branches VALUES (?, ?, ?, ?)", clone, *branch)

    def prune(self) -> None:
        self._db.run("DELETE FROM chat_folders WHERE at < ?", time.time() - _KEPT_CHAT_DAYS * 86_400)

    def _of_new_folder(self, key: str, repository: Repository | None) -> str:
        """A new clone of a fork joins the project that it is a fork of, if this device knows only that one."""
        urls = repository.remote_urls() if repository else []
        by_alias = remote_key(urls[0], follow_ssh_alias=False) if urls else None
        if by_alias and by_alias != key:
            if self.of_key(by_alias) == by_alias and not self._is_known(key, paused_too=False):
                self._request_move(by_alias, key)  # the first release took an SSH alias for a host
                return by_alias
            self._extend_pause(by_alias, self.of_key(key))
        for candidate in (key, *map(remote_key, urls[1:])):
            if candidate and self._is_known(candidate):
                return self.of_key(candidate)
        return self.of_key(key)

    def _after_change(self, known: sqlite3.Row, key: str, repository: Repository | None) -> str:
        former, by_key = str(known["project"]), self.of_key(key)
        if key == known["own_key"] or by_key == former:
            return former
        if repository and known["own_key"] in map(remote_key, repository.remote_urls()):  # a fork
            self._request_move(by_key, former)
            return former
        if not repository or self._is_shared(known):  # as when a template's clone is given a remote of its own
            self._extend_pause(former, by_key)
            return by_key
        if not self._db.value("SELECT 1 FROM project_names WHERE project = ?", former) or self._is_known(key):
            self._request_move(former, by_key)  # unless the user chose its name
        return former

    def _is_shared(self, known: sqlite3.Row) -> bool:
        """Says whether another clone still has the key that this one has left."""
        sql = "SELECT root FROM folders WHERE own_key = ? AND clone != ? AND root != ?"
        others = self._db.column(sql, known["own_key"], known["clone"], known["root"])
        return any(os.path.isdir(root) and project_key(root) == known["own_key"] for root in others)

    def _is_known(self, key: str, *, paused_too: bool = True) -> bool:
        is_paused = paused_too and key in pauses.read(self._data_folder).projects
        return is_paused or bool(self._db.value("SELECT 1 FROM folders WHERE ? IN (own_key, project)", key))

    def _of_removed(self, path: str, remote: str | None) -> str | None:
        """Gives the project of a folder that is gone, such as a worktree by the time that its chat is imported."""
        sql = """SELECT project FROM folders WHERE clone != ''
            AND (root = ?1 OR substr(?1, 1, length(root) + 1) = root || ?2)
            ORDER BY length(root) DESC"""
        if project := self._db.value(sql, path, os.sep):
            return str(project)
        if remote and (key := remote_key(remote)):
            return self.of_key(key)
        parts, by_name = path.split(os.sep), set()
        for root, project in self.folders():
            if not (repository := repository_at(root)):
                continue
            if any(f"{path}{os.sep}".startswith(tree + os.sep) for tree in repository.worktree_roots()):
                return project
            # Tools keep the worktrees that they make in a folder of that name, and name each after its repository.
            if "worktrees" in parts and os.path.basename(repository.main_root) in parts[parts.index("worktrees") :]:
                by_name.add(project)
        return by_name.pop() if len(by_name) == 1 else None

    def _request_move(self, source: str, target: str) -> None:
        self._extend_pause(source, target)
        self._db.run("DELETE FROM pending_moves WHERE source = ? AND target = ?", target, source)
        self._db.run("REPLACE INTO pending_moves VALUES (?, ?)", source, target)

    def _refile(self, source: str, target: str) -> None:
        """Open chats and what they have left go on under the new key, and a pause goes with them."""
        self._db.run("UPDATE project_names SET project = ? WHERE project = ?", target, source)
        for table in ("sessions", "turns", "backlog", "tidyings"):
            banks = f"SELECT DISTINCT json_extract(labels, '$.bank') FROM {table} WHERE {PROJECT} = ?"
            move = f"UPDATE {table} SET labels = json_set(labels, '$.project', ?, '$.bank', ?) WHERE {IN_VIEW}"
            for bank in self._db.column(banks, source):
                self._db.run(move, target, bank and moved_bank(bank, source, target), source, bank)
        self._extend_pause(source, target)
        if self.of_key(source) == target or not self._is_known(source, paused_too=False):
            pauses.change(self._data_folder, without=source)

    def _extend_pause(self, source: str, target: str) -> None:
        if source in pauses.read(self._data_folder).projects:
            pauses.change(self._data_folder, adding=target)
