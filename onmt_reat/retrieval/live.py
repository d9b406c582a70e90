"""What is built from a folder's index, and follows changes to it."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.errors import ReatError
from onmt_reat.retrieval.candidates import Candidate
from onmt_reat.retrieval.opening import open_retriever
from onmt_reat.storage.ownership import MANIFEST_FILE


class Live[T]:
    """It looks at the manifest's date at every use, and builds anew if the index has changed."""

    def __init__(
        self,
        folder: PreparedFolder,
        build: Callable[[PreparedFolder], T],
        close: Callable[[T], None] = lambda _: None,
    ) -> None:
        self._folder, self._build, self._close = folder, build, close
        self.last: T | None = None
        self.lock = threading.RLock()  # While a thread holds it, nothing is built or closed.
        self._seen: tuple[int, int] | None = None
        self._index: tuple[str, str] | None = None

    def current(self) -> T:
        with self.lock:
            while (stamp := self._stamp()) not in (None, self._seen) or self.last is None:
                try:
                    self._reload()
                except Exception:
                    if self._stamp() == stamp:  # Else another update removed the files: try again.
                        raise
                else:
                    self._seen = stamp
            return self.last

    def _stamp(self) -> tuple[int, int] | None:
        """None if the folder has gone, which leaves what was built in use."""
        with suppress(FileNotFoundError):
            status = (self._folder.path / MANIFEST_FILE).stat()
            return status.st_ino, status.st_mtime_ns
        return None

    def _reload(self) -> None:
        folder = PreparedFolder.open(self._folder.path)
        if folder.mismatch(self._folder.fingerprint):
            raise ReatError(f"{folder.path} now belongs to another model: load it again")
        index = (folder.index_name, folder.manifest["files"][folder.index_name])
        if index != self._index:
            old, self.last, self._index = self.last, self._build(folder), index
            if old is not None:
                self._close(old)


class LiveRetriever:
    """A removed reply is gone from its next search."""

    def __init__(self, folder: PreparedFolder) -> None:
        self._live = Live(folder, open_retriever, lambda old: old.index.close())
        self._live.current()

    def retrieve(self, messages: Sequence[str]) -> list[list[Candidate]]:
        with self._live.lock:
            return self._live.current().retrieve(messages)
