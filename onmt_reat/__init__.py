"""Retrieval-Enhanced Adversarial Training for OpenNMT-py."""

from onmt_reat.hook import when_imported

TYPE_CHECKING = False  # Importing `typing` would slow the start of every Python program.
if TYPE_CHECKING:
    from onmt_reat.decoding.responder import Responder
    from onmt_reat.decoding.settings import SearchSettings
    from onmt_reat.errors import ReatError

__all__ = ["ReatError", "Responder", "SearchSettings"]
__version__ = "0.1.0"
_HOMES = {
    "ReatError": "errors",
    "Responder": "decoding.responder",
    "SearchSettings": "decoding.settings",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(__import__(f"{__name__}.{_HOMES[name]}", fromlist=[name]), name)


when_imported(
    "onmt",
    lambda _: __import__("onmt_reat.plugin"),
    # Two transforms import these, at a cost of a second to every command.
    deferring=("spacy", "fasttext"),
    # Current PyTorch prints this six times, ahead of any one-line error of ours.
    silencing="`torch.cuda.amp.custom_",
)
