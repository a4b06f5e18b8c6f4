"""Reads on a prompt's path. Through SQLAlchemy, each would cost several times what the database spends on it."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Dialect, Select, bindparam
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

Values = Sequence[Any] | dict[str, Any]


def fetch(conn: Connection, sql: str, values: Values = ()) -> list[Any]:
    """The driver's own rows. Errors are SQLAlchemy's, as from any other statement."""
    driver = conn.dialect.loaded_dbapi
    try:
        rows: list[Any] = conn.connection.driver_connection.execute(sql, values).fetchall()  # type: ignore[union-attr]
    except driver.Error as error:
        raise DBAPIError.instance(sql, None, error, driver.Error, hide_parameters=True) from error
    return rows


class Prepared:
    """A SELECT that is compiled once for each kind of database. Its rows are tuples of the stored values."""

    def __init__(self, statement: Select[Any]) -> None:
        self._statement = statement
        self._compiled: dict[str, Callable[[dict[str, Any]], tuple[str, Values]]] = {}

    def rows(self, conn: Connection, **values: Any) -> list[Any]:
        if (name := conn.dialect.name) not in self._compiled:
            self._compiled[name] = _compile(self._statement, conn.dialect)
        return fetch(conn, *self._compiled[name](values))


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


def _compile(statement: Select[Any], dialect: Dialect) -> Callable[[dict[str, Any]], tuple[str, Values]]:
    compiled = statement.compile(dialect=dialect)
    sql, fixed, order = str(compiled), compiled.params, compiled.positiontup

    def bind(given: dict[str, Any]) -> tuple[str, Values]:
        values = fixed | given
        if order is None:
            return sql, values
        return sql, [json.dumps(value) if type(value) is list else value for value in map(values.__getitem__, order)]

    return bind
