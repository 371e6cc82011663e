"""Compiling a kernel together with all the kernels that it calls, so that LLVM works on each only once.

Numba optimises every function by itself and makes machine code for it, and then does both again for each function
above it. Here a kernel that another one calls is only translated. Machine code is made just for a kernel that Python
calls, with all the rest private to it. That halves the wait, and lets LLVM drop the many arguments that go unused.
"""

import inspect
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

from llvmlite.binding import parse_assembly
from numba.core import compiler, registry
from numba.core.codegen import JITCodeLibrary
from numba.core.types.misc import unliteral
from numba.extending import intrinsic

from kinecho.base.collector import collector_paused

_OPTIONS = {"nopython": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _Part(JITCodeLibrary):  # type: ignore[misc]
    """The unoptimised code of one kernel, without that of those it calls."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        return self._final_module


class _Whole(_Part):
    """The code of a kernel that Python calls."""

    _linking_libraries: list[Any]

    def _get_module_for_linking(self) -> Any:
        """Return only its names. Nothing links to it, and the cache would store all its code, and parse it again."""
        return parse_assembly("".join(f'define void @"{name}"() {{ ret void }}\n' for name in sorted(self._exported)))

    def finalize(self) -> None:
        libraries = list(dict.fromkeys(self._linking_libraries))
        for library in libraries:  # The list grows as it is walked.
            if isinstance(library, _Part):
                libraries += [other for other in dict.fromkeys(library._linking_libraries) if other not in libraries]
        # Numba's own functions come last, since LLVM takes only those that are called by then.
        self._linking_libraries = sorted(libraries, key=lambda library: not isinstance(library, _Part))
        self._exported = {function.name for function in self._final_module.functions if not function.is_declaration}
        JITCodeLibrary.finalize(self)

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.name not in self._exported:
                function.linkage = "internal"
        passes, builder = self._codegen._module_pass_manager(opt=2)
        passes.run(self._final_module, builder)


class _WholeCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Whole(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        with collector_paused():
            return super().compile_extra(function)


class Kernel(registry.CPUDispatcher):  # type: ignore[misc]
    """To Python it is one of numba's compiled functions. To another kernel it is a call of a `_Part`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, targetoptions=dict(_OPTIONS), pipeline_class=_WholeCompiler)

    @cached_property
    def _numba_type_(self) -> Any:
        signature = inspect.signature(self.py_func)

        def define(_: Any, *arguments: Any, **named: Any) -> Any:
            given = signature.bind(*arguments, **named).arguments.values()
            part = self._part(tuple(map(unliteral, given)))

            def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
                context.add_linking_libs([part.library])
                return context.call_internal(builder, part.fndesc, part.signature, values)

            return part.signature, generate

        first = inspect.Parameter("typing_context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        define.__signature__ = signature.replace(parameters=[first, *signature.parameters.values()])  # type: ignore[attr-defined]
        self._call = intrinsic(define)
        self.typingctx.refresh()
        return self.typingctx.resolve_value_type(self._call)

    @cache  # noqa: B019  A kernel lives as long as its module.
    def _part(self, argument_types: tuple[Any, ...]) -> Any:
        flags = compiler.Flags()
        self.targetdescr.options.parse_as_flags(flags, _OPTIONS | {"no_cpython_wrapper": True})
        flags.no_compile = True
        library = _Part(self.targetctx.codegen(), self.py_func.__qualname__)
        contexts = self.typingctx, self.targetctx
        return compiler.compile_extra(*contexts, self.py_func, argument_types, None, flags, {}, library)
