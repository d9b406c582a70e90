"""Retrieval-Enhanced Adversarial Training for OpenNMT-py."""

from onmt_reat.hook import when_imported

__version__ = "0.1.0"

when_imported(
    "onmt",
    lambda _: __import__("onmt_reat.plugin"),
    # Two transforms import these, at a cost of a second to every command.
    deferring=("spacy", "fasttext"),
    # Current PyTorch prints this six times, ahead of any one-line error of ours.
    silencing="`torch.cuda.amp.custom_",
)
