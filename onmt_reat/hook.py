"""Loads the plugin when a program imports OpenNMT-py, which has no entry points.

`onmt_reat.pth` and `onmt_reat.start` call `install` in every Python program of the environment,
so this file imports nothing that the interpreter has not loaded already.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    Execute = Callable[[ModuleType], None]
    Wrapper = Callable[[Execute, ModuleType], None]
else:
    ModuleType = type(sys)

# OpenNMT imports these at its top, and REAT uses none. pyonmttok has no build past Python 3.12.
_STOCK_ONLY = ("pyonmttok", "spacy", "fasttext", "ahocorasick")


def install() -> None:
    when_imported("onmt", lambda _: __import__("onmt_reat.plugin"))


def when_imported(name: str, callback: "Callable[[ModuleType], object]") -> None:
    """Call `callback` with the module `name`, now if it is loaded and else once it is."""

    def execute_and_call_back(execute: "Execute", module: ModuleType) -> None:
        execute(module)
        callback(module)

    if name in sys.modules:
        callback(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Watcher(name, execute_and_call_back))


def ease_opennmts_import() -> None:
    """Let OpenNMT load on a current Python and PyTorch, quickly and without warnings."""
    for name in ("onmt", "onmt.bin.build_vocab"):
        sys.meta_path.insert(0, _Watcher(name, _execute_without_stock_only))


def limit_spinning() -> None:
    """Call before PyTorch loads. On a busy machine, its waiting threads starve the working ones."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")


def share_the_machine() -> None:
    """For REAT's own work: stock OpenNMT-py keeps its threads."""
    limit_spinning()
    if "OMP_NUM_THREADS" not in os.environ:
        when_imported("torch", _keep_within_the_cpu_limit)


def _keep_within_the_cpu_limit(torch: "Any") -> None:
    """PyTorch starts a thread for each of the host's cores, whatever a container may use."""
    from joblib import cpu_count
    from threadpoolctl import threadpool_limits

    if (cores := cpu_count()) < torch.get_num_threads():
        torch.set_num_threads(cores)
        threadpool_limits(cores, "blas")


def _execute_without_stock_only(execute: "Execute", module: ModuleType) -> None:
    import warnings

    limit_spinning()
    warnings.filterwarnings("ignore", "`torch.cuda.amp.custom_", module="onmt")
    deferred = [name for name in _STOCK_ONLY if name not in sys.modules]
    sys.modules.update({name: _Deferred(name) for name in deferred})
    try:
        execute(module)
    finally:
        for name in deferred:
            del sys.modules[name]


class _Deferred(ModuleType):
    """Stands for a package until its first use."""

    def __getattr__(self, attribute: str) -> "Any":
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        return getattr(__import__(self.__name__), attribute)


class _Watcher:
    """An import finder that wraps the execution of one module."""

    def __init__(self, name: str, wrapper: "Wrapper") -> None:
        self.name = name
        self.wrapper = wrapper

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name != self.name:
            return None
        later_finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in later_finders)
        spec = next(filter(None, specs), None)
        if spec is not None and spec.loader is not None:
            self._wrap(spec.loader)
        return spec

    def _wrap(self, loader: "Any") -> None:
        execute = loader.exec_module

        def wrapped(module: ModuleType) -> None:
            loader.exec_module = execute
            self.wrapper(execute, module)

        loader.exec_module = wrapped
