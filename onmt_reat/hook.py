"""Calls a function right after a module is imported.

`onmt_reat.pth` loads this file into every Python program of the environment, so it imports
nothing that the interpreter has not loaded already.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any
else:
    ModuleType = type(sys)


def when_imported(
    name: str,
    callback: "Callable[[ModuleType], object]",
    deferring: tuple[str, ...] = (),
    silencing: str = "",
) -> None:
    """Call `callback` with the module `name`, now if it is loaded and else once it is.

    The packages in `deferring`, which the module imports at its top, load on first use instead.
    Its warnings that start with `silencing` are not shown.
    """
    if name in sys.modules:
        callback(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Watcher(name, callback, deferring, silencing))


class _Deferred(ModuleType):
    def __getattr__(self, attribute: str) -> "Any":
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        return getattr(__import__(self.__name__), attribute)


class _Watcher:
    def __init__(
        self,
        name: str,
        callback: "Callable[[ModuleType], object]",
        deferring: tuple[str, ...],
        silencing: str,
    ) -> None:
        self.name = name
        self.callback = callback
        self.deferring = deferring
        self.silencing = silencing

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name != self.name:
            return None
        later_finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in later_finders)
        spec = next(filter(None, specs), None)
        if spec is not None and spec.loader is not None:
            self._watch(spec.loader)
        return spec

    def _watch(self, loader: "Any") -> None:
        execute = loader.exec_module

        def execute_and_call_back(module: ModuleType) -> None:
            del loader.exec_module
            if self.silencing:
                import warnings

                warnings.filterwarnings("ignore", self.silencing, module=self.name)
            deferred = [name for name in self.deferring if name not in sys.modules]
            sys.modules.update({name: _Deferred(name) for name in deferred})
            try:
                execute(module)
            finally:
                for name in deferred:
                    del sys.modules[name]
            self.callback(module)

        loader.exec_module = execute_and_call_back
