"""Table 4: a discriminator's accuracy on held-out pairs."""

from collections import Counter
from pathlib import Path

import torch

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.errors import ReatError
from onmt_reat.models.checkpoint import Checkpoint
from onmt_reat.training.examples import Examples
from onmt_reat.training.processes import Processes
from onmt_reat.training.schedule import Update
from onmt_reat.training.settings import ReatSettings
from onmt_reat.training.updates import Updates

MOST_BATCHES = 100
BATCH_SIZE = 64


@torch.no_grad()
def held_out_accuracy(model: Path, folder: PreparedFolder, split: str) -> float:
    """On human replies and as many samples, which depend on the generator alone."""
    checkpoint = Checkpoint(model)
    architecture = checkpoint.architecture
    generator, discriminator = checkpoint.generator(folder), checkpoint.discriminator(folder)
    if discriminator is None:
        raise ReatError("table 4 needs a recipe whose reat_discriminator_steps is above 0")
    settings = ReatSettings(temperature=checkpoint.header["options"]["-reat_temperature"])
    examples = Examples.load(folder, split, architecture)
    updates = Updates(
        generator, discriminator, examples, folder, settings, BATCH_SIZE, 1, Processes()
    )
    batches = range(min(MOST_BATCHES, updates.orders[Update.DISCRIMINATOR].batches_in_an_epoch))
    counts: Counter[str] = Counter()
    for batch in batches:
        (places,) = updates.parts(Update.DISCRIMINATOR, batch)
        counts.update(updates.discrimination(batch, places, batches).counts)
    return counts["classified right"] / counts["classified"]
