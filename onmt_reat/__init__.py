"""Retrieval-Enhanced Adversarial Training for OpenNMT-py."""

from onmt_reat.hook import ease_opennmts_import, share_the_machine

TYPE_CHECKING = False  # Importing `typing` would slow the start of every Python program.
if TYPE_CHECKING:
    from onmt_reat.errors import ReatError
    from onmt_reat.models.interface import DecodingState, Generator, Scorer
    from onmt_reat.models.registry import register_generator, register_scorer
    from onmt_reat.responding.responder import Responder
    from onmt_reat.search.settings import SearchSettings

__all__ = [
    "DecodingState",
    "Generator",
    "ReatError",
    "Responder",
    "Scorer",
    "SearchSettings",
    "register_generator",
    "register_scorer",
]
__version__ = "0.1.0"
_HOMES = {
    "ReatError": "errors",
    "Responder": "responding.responder",
    "SearchSettings": "search.settings",
    **dict.fromkeys(("DecodingState", "Generator", "Scorer"), "models.interface"),
    **dict.fromkeys(("register_generator", "register_scorer"), "models.registry"),
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from onmt_reat.engines import check_engines

    if name != "ReatError":
        check_engines()
        share_the_machine()
    return getattr(__import__(f"{__name__}.{_HOMES[name]}", fromlist=[name]), name)


ease_opennmts_import()
