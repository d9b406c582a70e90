"""A retriever that follows changes to its folder's index."""

from collections.abc import Sequence
from contextlib import suppress

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.errors import ReatError
from onmt_reat.retrieval.candidates import Candidate
from onmt_reat.retrieval.opening import open_retriever
from onmt_reat.retrieval.retriever import Retriever
from onmt_reat.storage.ownership import MANIFEST_FILE


class LiveRetriever:
    """It looks at the manifest before every search, so a removed reply is gone at once."""

    def __init__(self, folder: PreparedFolder) -> None:
        self._folder = folder
        self._retriever: Retriever | None = None
        self._seen: tuple[int, int] | None = None
        self._current()

    def retrieve(self, messages: Sequence[str]) -> list[list[Candidate]]:
        return self._current().retrieve(messages)

    def _current(self) -> Retriever:
        while (stamp := self._stamp()) not in (None, self._seen) or self._retriever is None:
            try:
                self._reload()
            except Exception:
                if self._stamp() == stamp:  # Else another update removed the files: try again.
                    raise
            else:
                self._seen = stamp
        return self._retriever

    def _stamp(self) -> tuple[int, int] | None:
        """None if the folder has gone, which leaves the loaded index in use."""
        with suppress(FileNotFoundError):
            status = (self._folder.path / MANIFEST_FILE).stat()
            return status.st_ino, status.st_mtime_ns
        return None

    def _reload(self) -> None:
        folder = PreparedFolder.open(self._folder.path)
        if folder.mismatch(self._folder.fingerprint):
            raise ReatError(f"{folder.path} now belongs to another model: load it again")
        name = folder.index_name
        old = self._retriever
        if old is None or folder.manifest["files"][name] != self._folder.manifest["files"].get(
            name
        ):
            self._folder, self._retriever = folder, open_retriever(folder)
            if old:
                old.index.close()
