"""`reat prepare`: from users' files to a prepared folder."""

from onmt_reat.workflows.prepare.candidates import Shard, add_prototypes
from onmt_reat.workflows.prepare.run import prepare

__all__ = ["Shard", "add_prototypes", "prepare"]
