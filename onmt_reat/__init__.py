"""Retrieval-Enhanced Adversarial Training for OpenNMT-py."""

from onmt_reat.hook import ease_opennmts_import

TYPE_CHECKING = False  # Importing `typing` would slow the start of every Python program.
if TYPE_CHECKING:
    from onmt_reat.errors import ReatError
    from onmt_reat.responding.responder import Responder
    from onmt_reat.search.settings import SearchSettings

__all__ = ["ReatError", "Responder", "SearchSettings"]
__version__ = "0.1.0"
_HOMES = {
    "ReatError": "errors",
    "Responder": "responding.responder",
    "SearchSettings": "search.settings",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from onmt_reat.engines import check_engines

    if name != "ReatError":
        check_engines()
    return getattr(__import__(f"{__name__}.{_HOMES[name]}", fromlist=[name]), name)


ease_opennmts_import()
