"""Joins REAT to OpenNMT-py. Importing this package is all that it takes."""

from functools import partial
from importlib import import_module

from onmt.decoders import register_decoder
from onmt.encoders import register_encoder

from onmt_reat.hook import when_imported
from onmt_reat.models.lstm.decoder import Decoder
from onmt_reat.models.lstm.edit import EditDecoder, EditEncoder
from onmt_reat.models.lstm.encoder import Encoder
from onmt_reat.models.lstm.ms2s import MultiSourceEncoder, SummingDecoder
from onmt_reat.plugin.routing import asks_to_train, asks_to_translate, route

for name, encoder, decoder in (
    ("reat", Encoder, Decoder),
    ("ms2s", MultiSourceEncoder, SummingDecoder),
    ("edit", EditEncoder, EditDecoder),
):
    register_encoder(name)(encoder)
    register_decoder(name)(decoder)

# OpenNMT has no registry for trainers or translators, and its data path cannot carry candidates.
when_imported("onmt.bin.train", partial(route, asks_to_train, "onmt_reat.plugin.train"))
when_imported("onmt.bin.translate", partial(route, asks_to_translate, "onmt_reat.plugin.translate"))
when_imported("onmt.bin.build_vocab", partial(route, lambda _: False, ""))
when_imported("onmt.scorers", lambda _: import_module("onmt_reat.plugin.scorers"))
