"""The connection to the catalog's database. It hides the differences between PostgreSQL and SQLite."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql
from sqlalchemy.dialects import sqlite as sqlite_dialect

from fleetsift.errors import Unavailable, unavailable_on
from fleetsift_client.disk import Lock
from fleetsift_client.errors import FleetsiftError
from fleetsift_common import sqlite
from fleetsift_common.catalog.schema import REVISION
from fleetsift_common.settings import Settings

T = TypeVar("T")

_NO_FILE = "give --data-dir or set FLEETSIFT_CATALOG, or for a new gateway run `fleetsift setup`"
_POSTGRESQL = {
    "connect_timeout": 5,
    # Without these, a server that vanishes leaves a call hanging for hours.
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
}

# A restore or a failover changes at least one part of these: the server's start, the database, or the transaction that
# wrote a row which only migrations change. SQLite's back-up API raises the schema version of the file that it fills.
_POSTGRESQL_EPOCH = """(SELECT concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), d.oid, v.xmin)
    FROM alembic_version v, pg_database d WHERE d.datname = current_database())"""
_SQLITE_EPOCH = "(SELECT CAST(schema_version AS TEXT) FROM pragma_schema_version)"


class Database:
    """Safe to share between threads. It connects when first used, and any failure raises Unavailable."""

    def __init__(self, settings: Settings) -> None:
        url = settings.catalog.get_secret_value()
        self._file = None if url else settings.data_dir / "catalog.sqlite"
        self._engine = _sqlite(self._file) if self._file else _postgresql(url)
        self.epoch_column = sa.literal_column(_SQLITE_EPOCH if self._file else _POSTGRESQL_EPOCH, sa.Text)

    def epoch(self) -> str:
        """The catalog's epoch: a text that changes whenever it may have lost commits, as in a restore or failover.

        Compare it within one process only: an SQLite file may be replaced while none is running.
        """
        with self.reading() as connection:
            return connection.execute(sa.select(self.epoch_column)).scalar_one()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with unavailable_on("catalog", sa.exc.SQLAlchemyError), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self, large: bool = False) -> Iterator[sa.Connection]:
        """A transaction, committed at the end.

        After a `large` one the connection is closed, since PostgreSQL's client never shrinks its buffers.
        """
        with self.reading() as connection, connection.begin():
            if large:
                connection.detach()
            if self._file:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                # A writer that freezes must not hold the others up for ever.
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '60s'")
            yield connection

    def read_in(self, query: Any, column: sa.ColumnElement[Any], values: Sequence[object]) -> list[Any]:
        """The rows of a query whose column has one of any number of values."""
        with self.reading() as connection:
            return execute_in(connection, query, column, values)

    def insert(self, table: sa.Table) -> postgresql.Insert | sqlite_dialect.Insert:
        """An INSERT that can take an ON CONFLICT clause."""
        return sqlite_dialect.insert(table) if self._file else postgresql.insert(table)

    def append(self, connection: sa.Connection, table: sa.Table, rows: Sequence[dict[str, Any]]) -> None:
        """Insert many new rows the quickest way."""
        if self._file:
            connection.execute(table.insert(), rows)
            return
        driver: Any = connection.connection.driver_connection
        statement = f"COPY {table.name} ({', '.join(rows[0])}) FROM STDIN"
        failure = self._engine.dialect.loaded_dbapi.Error
        with unavailable_on("catalog", failure), driver.cursor() as cursor, cursor.copy(statement) as copy:
            for row in rows:
                copy.write_row(tuple(row.values()))

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Wait for a lock that is shared by all processes, and freed if its holder dies."""
        key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])
        if self._file:
            with unavailable_on("catalog", OSError):
                (folder := self._file.with_name("locks")).mkdir(exist_ok=True)
                held = Lock(folder / f"{key:x}", wait=True, create=True)
            with held:
                yield
            return
        with self.reading() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT").detach()  # so that closing it ends the session
            # Else the lock would outlive a holder whose machine vanishes by two hours.
            connection.exec_driver_sql("SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5")
            connection.execute(sa.select(sa.func.pg_advisory_lock(sa.cast(key, sa.BigInteger))))
            yield

    def migrate(self) -> None:
        """Bring the tables up to date, all or nothing."""
        if self._file:
            self._file.parent.mkdir(parents=True, exist_ok=True)
        with self.lock("migrate"):
            if (found := self._revision()) > REVISION:
                raise FleetsiftError(f"the catalog is at revision {found}, newer than this fleetsift's {REVISION}")
            if found < REVISION:
                self._upgrade()

    def check(self) -> None:
        if self._file and not self._file.exists():
            raise Unavailable("catalog", f"there is no {self._file}; {_NO_FILE}")
        if (found := self._revision()) < REVISION:
            raise Unavailable(
                "catalog", f"its tables are at {found or 'nothing'}, not {REVISION}; run `fleetsift setup`"
            )

    def scrub(self) -> None:
        """Empty SQLite's journal of deleted rows."""
        if self._file:
            with self.reading() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._engine.dispose()

    def _revision(self) -> str:
        with self.reading() as connection:
            if not sa.inspect(connection).has_table("alembic_version"):
                return ""
            return connection.scalar(sa.text("SELECT version_num FROM alembic_version")) or ""

    def _upgrade(self) -> None:
        from alembic import command
        from alembic.config import Config

        with self.writing() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "fleetsift_common.catalog:migrations")
            command.upgrade(config, "head")


def chunks(values: Sequence[T], size: int = 1000) -> Iterator[Sequence[T]]:
    """Split values into pieces that are short enough for one SQL IN (...)."""
    return (values[start : start + size] for start in range(0, len(values), size))


def execute_in(
    connection: sa.Connection, statement: Any, column: sa.ColumnElement[Any], values: Sequence[object]
) -> list[Any]:
    """Run a statement WHERE the column is IN any number of values, and return its rows if it gives any."""
    results = (connection.execute(statement.where(column.in_(some))) for some in chunks(values))
    return [row for result in results if result.returns_rows for row in result]


def _sqlite(file: Path) -> sa.Engine:
    return sa.create_engine("sqlite://", creator=lambda: sqlite.connect(file), poolclass=sa.QueuePool, max_overflow=40)


def _postgresql(text: str) -> sa.Engine:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgres", "postgresql") or "@" in f"{url.host}{url.database}":
        raise FleetsiftError(
            "FLEETSIFT_CATALOG must look like postgresql://user:password@host:5432/database, with @ written as %40"
        )
    return sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args={name: value for name, value in _POSTGRESQL.items() if name not in url.query},
        pool_pre_ping=True,
    )
