"""Reads a checkpoint: its parts, and the prepared folder that they were trained on."""

from pathlib import Path

from onmt_reat.corpus.folder import PreparedFolder
from onmt_reat.errors import ReatError
from onmt_reat.models.architecture import Architecture
from onmt_reat.models.interface import Generator, Part, Scorer
from onmt_reat.models.registry import GENERATORS, SCORERS
from onmt_reat.storage.formats import CHECKPOINT
from onmt_reat.storage.ownership import MANIFEST_FILE
from onmt_reat.storage.team import has_team_folder
from onmt_reat.storage.tensors import TensorFile

EXPORTED_WEIGHTS = "model.safetensors"


class Checkpoint(TensorFile):
    def __init__(self, path: Path) -> None:
        """`path` is a checkpoint file or an exported folder."""
        self.path = path / EXPORTED_WEIGHTS if path.is_dir() else path
        super().__init__(self.path, CHECKPOINT)
        stored = dict(self.header["architecture"])
        for name in ("reat_backbone", "reat_discriminator_backbone"):
            if stored.get(name, "").startswith("./"):  # An export holds its own.
                stored[name] = str(self.path.parent / stored[name])
        self.architecture = Architecture(**stored)

    def generator(self, folder: PreparedFolder) -> Generator:
        return self._part(GENERATORS[self.architecture.reat_generator], "generator", folder)

    def discriminator(self, folder: PreparedFolder) -> Scorer | None:
        """None if it was never trained."""
        if not self.header["discriminator_trained"]:
            return None
        return self._part(SCORERS[self.architecture.reat_discriminator], "discriminator", folder)

    def _part[Kind: Part](self, kind: type[Kind], name: str, folder: PreparedFolder) -> Kind:
        part = kind(self.architecture, folder)
        if name not in self.header.get("parts_in_folders", ()):
            self.load_into(part, name)
        return part.eval()

    def load_into(self, part: Part, name: str) -> None:
        """`name` is `generator` or `discriminator`."""
        stored, weights = self.tensors(f"{name}."), part.trained_weights()
        shapes = [{key: value.shape for key, value in side.items()} for side in (stored, weights)]
        if shapes[0] != shapes[1]:
            raise ReatError(f"the {name} in {self.path} has other sizes or another design")
        for key, weight in weights.items():
            weight.data.copy_(stored[key])

    def open_data(self, path: Path | None = None) -> PreparedFolder:
        """The folder at `path`, or else where it lay, relative to the model, during training."""
        stored = (self.path.resolve().parent / self.header["data"]["path"]).resolve()
        folder = PreparedFolder.open(path.resolve() if path else stored)
        self.check_data(folder)
        return folder

    def check_data(self, folder: PreparedFolder) -> None:
        if cause := folder.mismatch(self.header["data"]):
            raise ReatError(
                f"{self.path} was not trained on {folder.path}: {cause}. "
                "Name its own prepared folder with -reat_data"
            )


def open_model(path: Path, data: Path | None = None) -> tuple[Checkpoint | None, PreparedFolder]:
    """A model of approved answers alone has no checkpoint."""
    if not (path / EXPORTED_WEIGHTS).exists() and (path / MANIFEST_FILE).exists():
        folder = PreparedFolder.open(path.resolve())
        if not folder.has_index and has_team_folder(path):
            return None, folder
    checkpoint = Checkpoint(path)
    return checkpoint, checkpoint.open_data(data)
