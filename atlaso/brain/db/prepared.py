"""Statements on a turn's path. Building and planning each anew would cost several times what running it does."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import ClauseElement, ColumnElement, Connection, Dialect, bindparam, literal_column
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

Values = Sequence[Any] | dict[str, Any]


def fetch(conn: Connection, sql: str, values: Values = (), *, keep_plan: bool = True) -> list[Any]:
    """The driver's own rows. Errors are SQLAlchemy's. A plan that is kept must suit large and small users alike."""
    driver, options = conn.dialect.loaded_dbapi, {"prepare": keep_plan} if conn.dialect.name == "postgresql" else {}
    try:
        if not (cursor := conn.info.get("cursor")):  # psycopg's takes half as long to make as a statement does to run
            cursor = conn.info["cursor"] = conn.connection.cursor()
        rows: list[Any] = cursor.execute(sql, values, **options).fetchall()
    except driver.Error as error:
        raise DBAPIError.instance(sql, None, error, driver.Error, hide_parameters=True) from error
    return rows


class Prepared:
    """A statement that gives rows, compiled once for each kind of database. They are tuples of the stored values."""

    def __init__(self, statement: ClauseElement, *, keep_plan: bool = True) -> None:
        self._statement, self._keep_plan = statement, keep_plan
        self._compiled: dict[str, Callable[[dict[str, Any]], tuple[str, Values]]] = {}

    def rows(self, conn: Connection, **values: Any) -> list[Any]:
        if (name := conn.dialect.name) not in self._compiled:
            self._compiled[name] = _compile(self._statement, conn.dialect)
        return fetch(conn, *self._compiled[name](values), keep_plan=self._keep_plan)

    def value(self, conn: Connection, **values: Any) -> Any:
        """The first of the first row, or None."""
        return next((row[0] for row in self.rows(conn, **values)), None)


def unindexed(column: ColumnElement[int]) -> ColumnElement[int]:
    """The same number, in a form that no planner will look rows up by."""
    return column + literal_column("0")


def array(values: Sequence[int | str]) -> str:
    """As PostgreSQL spells one. The driver would take longer to work out its type than the server does to search."""
    quoted = ('"{}"'.format(v.replace("\\", "\\\\").replace('"', '\\"')) if type(v) is str else str(v) for v in values)
    return f"{{{','.join(quoted)}}}"


class Among(FunctionElement[bool]):
    """`column IN (...)` for a list that is given by name. The statement's text is the same for a list of any length."""

    inherit_cache = True  # and it has no type, or SQLite would get `IN (...) = 1`, for which it uses no index

    def __init__(self, column: ColumnElement[Any], name: str) -> None:
        super().__init__(column, bindparam(name))


@compiles(Among, "sqlite")
def _among_in_sqlite(among: Among, compiler: Any, **options: Any) -> str:
    column, values = (compiler.process(part, **options) for part in among.clauses)
    return f"{column} IN (SELECT value FROM json_each({values}))"


@compiles(Among, "postgresql")
def _among_in_postgres(among: Among, compiler: Any, **options: Any) -> str:
    column, values = (compiler.process(part, **options) for part in among.clauses)
    return f"{column} = ANY({values})"


def _compile(statement: ClauseElement, dialect: Dialect) -> Callable[[dict[str, Any]], tuple[str, Values]]:
    compiled: Any = statement.compile(dialect=dialect)
    sql, fixed, order = str(compiled), compiled.params, compiled.positiontup

    def bind(given: dict[str, Any]) -> tuple[str, Values]:
        values = fixed | given
        if order is None:
            return sql, {name: array(value) if type(value) is list else value for name, value in values.items()}
        return sql, [json.dumps(value) if type(value) is list else value for value in map(values.__getitem__, order)]

    return bind
