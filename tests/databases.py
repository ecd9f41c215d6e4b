"""Running exported SQL on real databases."""

import glob
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import contextmanager
from datetime import date

import duckdb
import pandas as pd
import pyarrow as pa
from engines import on_spark

TYPES = {
    "int64": "BIGINT",
    "double": "DOUBLE PRECISION",
    "bool": "BOOLEAN",
    "date32[day]": "DATE",
    "timestamp[us]": "TIMESTAMP",
    "timestamp[us, tz=UTC]": "TIMESTAMPTZ",
}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    """A DB-API connection."""

    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def load(self, name, table):
        columns = ", ".join(
            f"{quoted(f.name)} {TYPES.get(str(f.type), 'TEXT')}" for f in table.schema
        )
        self.connection.execute(f"DROP TABLE IF EXISTS {quoted(name)}")
        self.connection.execute(f"CREATE TABLE {quoted(name)} ({columns})")
        rows = list(zip(*table.to_pydict().values(), strict=True))
        if self.dialect == "duckdb":
            self.connection.from_arrow(table).insert_into(quoted(name))
        elif self.dialect == "sqlite":  # which keeps times as text
            rows = [[str(x) if isinstance(x, date) else x for x in row] for row in rows]
            self.connection.executemany(
                f"INSERT INTO {quoted(name)} VALUES ({','.join('?' * table.num_columns)})", rows
            )
        else:
            with self.connection.cursor().copy(f"COPY {quoted(name)} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)

    def run(self, query):
        cursor = self.connection.execute(query)
        return pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])


class SparkDatabase(Database):
    def load(self, name, table):
        on_spark(self.connection, table).createOrReplaceTempView(f"`{name}`")

    def run(self, query):
        return pa.table(self.connection.sql(query).toArrow()).to_pandas()


def embedded(dialect):
    return Database(
        dialect, duckdb.connect() if dialect == "duckdb" else sqlite3.connect(":memory:")
    )


@contextmanager
def postgres():
    """A server of its own on loopback. It will not run as root, so root starts it as postgres."""
    import psycopg

    found = [shutil.which("initdb"), *glob.glob("/usr/lib/postgresql/*/bin/initdb")]
    programs = os.path.dirname(next(filter(None, found), "PostgreSQL is not installed/"))
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            subprocess.run(
                [f"{programs}/{program}", "-D", f"{folder}/data", *arguments],
                check=True,
                user=user,
                cwd=folder,
                stdout=subprocess.DEVNULL,
            )

        run("initdb", "-U", "catfold", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        run(
            "pg_ctl",
            "-w",
            "-l",
            f"{folder}/log",
            "-o",
            f"-h 127.0.0.1 -p {port} -k {folder} -F",
            "start",
        )
        try:
            with psycopg.connect(
                host="127.0.0.1", port=port, user="catfold", dbname="postgres", autocommit=True
            ) as connection:
                yield Database("postgres", connection)
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
