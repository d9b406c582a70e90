"""OpenNMT-py and Pyserini, which are installed without the needs that they declare.

OpenNMT-py's cannot be met past Python 3.12, and of Pyserini's gigabytes we use one jar.
"""

from importlib.util import find_spec

from onmt_reat.errors import ReatError

INSTALL_COMMAND = "pip install --no-deps OpenNMT-py==3.5.1 pyserini==2.6.0"


def check_engines() -> None:
    if not (find_spec("onmt") and find_spec("pyserini")):
        raise ReatError(f"the install needs its second command: {INSTALL_COMMAND}")
