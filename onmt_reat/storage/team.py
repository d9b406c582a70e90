"""The database of what a team adds to a model as it works: approved answers, and feedback.

It is in a subfolder that no manifest lists, so that replacing a model in place leaves it alone.
"""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from onmt_reat.errors import ReatError

TEAM_FOLDER = "team"
DATABASE_FILE = "team.sqlite"
_APPLICATION_ID = int.from_bytes(b"REAT")
_SECONDS_TO_WAIT = 30  # For another process's transaction.

# The statements that lead to each version of the format, from 1 on. Released ones never change.
_VERSIONS = (
    (
        "CREATE TABLE answers (id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL UNIQUE)",
        """CREATE TABLE questions (
            key TEXT PRIMARY KEY,
            text TEXT NOT NULL,
            answer INTEGER NOT NULL REFERENCES answers ON DELETE CASCADE,
            vector BLOB NOT NULL)""",
        "CREATE INDEX questions_by_answer ON questions (answer)",
        """CREATE TABLE feedback (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
            kind TEXT NOT NULL,
            action TEXT NOT NULL,
            message TEXT,
            suggestion TEXT,
            sent TEXT,
            encoder TEXT,
            vector BLOB)""",
        "CREATE INDEX feedback_by_message ON feedback (message)",
        "CREATE TABLE stamps (name TEXT PRIMARY KEY, value INTEGER NOT NULL)",
    ),
)


def has_team_folder(folder: Path) -> bool:
    return (folder / TEAM_FOLDER / DATABASE_FILE).is_file()


class TeamStore:
    """Each transaction has its own connection, so threads and processes can share the file.

    It keeps SQLite's rollback journal: a write-ahead log cannot be read in a read-only folder.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder / TEAM_FOLDER
        self.path = self.folder / DATABASE_FILE

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """An empty database stands in until something is written."""
        with self._explaining():
            if self.path.exists():
                with self._transaction(self.path, "DEFERRED") as database:
                    if self._version(database):
                        yield database
                        return
            with self._transaction(":memory:", "DEFERRED") as database:
                self._upgrade(database)
                yield database

    @contextmanager
    def writing(self, *changed: str) -> Iterator[sqlite3.Connection]:
        """All of the block takes effect, or none. `changed` names the stamps to renew."""
        with self._explaining():
            self.folder.mkdir(exist_ok=True)
            with self._transaction(self.path, "IMMEDIATE") as database:
                self._upgrade(database)
                yield database
                for name in changed:
                    database.execute("REPLACE INTO stamps VALUES (?, random())", (name,))

    @staticmethod
    def stamp(database: sqlite3.Connection, name: str) -> int | None:
        """It changes with the content, so a reader knows when to read again."""
        found = database.execute("SELECT value FROM stamps WHERE name = ?", (name,)).fetchone()
        return found and found[0]

    def copy_to(self, folder: Path) -> None:
        """Whole, even while a server writes to it. `folder` has no team folder yet."""
        if not self.path.exists():
            return
        copy = TeamStore(folder)
        # The database goes first, as an answer is stored only after its encoder.
        copy.folder.mkdir()
        with self.reading() as database, closing(sqlite3.connect(copy.path)) as destination:
            database.backup(destination)
        for path in self.folder.rglob("*"):
            name = path.relative_to(self.folder)
            if path.is_file() and not name.parts[0].startswith((".", DATABASE_FILE)):
                (copy.folder / name).parent.mkdir(exist_ok=True)
                shutil.copyfile(path, copy.folder / name)

    @contextmanager
    def _transaction(self, path: Path | str, kind: str) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(path, _SECONDS_TO_WAIT, autocommit=True)) as database:
            database.execute("PRAGMA foreign_keys = ON")
            database.execute("PRAGMA secure_delete = ON")  # Removed text must leave the disk.
            database.execute(f"BEGIN {kind}")
            yield database
            database.execute("COMMIT")  # Closing without it rolls back.

    def _version(self, database: sqlite3.Connection) -> int:
        """0 for an empty file, which a kill during the first write leaves."""
        if not database.execute("SELECT 1 FROM sqlite_schema").fetchone():
            return 0
        if database.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
            raise ReatError(f"{self.path} is not a REAT team database")
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > len(_VERSIONS):
            raise ReatError(
                f"{self.path} has format {version}, and this release reads up to "
                f"{len(_VERSIONS)}: upgrade onmt-reat"
            )
        return version

    def _upgrade(self, database: sqlite3.Connection) -> None:
        for version in range(self._version(database), len(_VERSIONS)):
            for statement in _VERSIONS[version]:
                database.execute(statement)
            database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            database.execute(f"PRAGMA user_version = {version + 1}")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise ReatError(f"{self.path}: {error}") from None
        except PermissionError:
            raise ReatError(f"{self.folder} cannot be written to") from None
