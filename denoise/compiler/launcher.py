"""Compiles a kernel's variants and launches them, past Taichi's slow handling of arguments."""

import ctypes
import functools
import operator
import os
import struct
import sys
import tempfile
import time as clock
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import taichi as ti
from taichi.lang import impl
from taichi.lang._ndarray import Ndarray

from denoise import cuda, ptx
from denoise.compiler import translation, vectors
from denoise.compiler.translation import fields_of, is_bundle, replaced

WIDE_ARCHES = {ti.cuda}
"""Where vectors are kept whole. It works on the CPU too, but is slower there."""
PAIRED_ARCHES = {ti.vulkan}

observers: list[Callable[[str], None]] = []
"""Each is told a kernel's name before it is compiled."""

_SCALARS = {id(ti.i32): ("i", "int"), id(ti.u32): ("I", "uint"), id(ti.f32): ("f", "float")}
_TEMPORARY_WORDS = 1 << 18  # as many as Taichi has


@dataclass
class _Variant:
    definition: Any
    compiled: Any
    launched: bool = False
    module: ptx.Module | None = None
    program: cuda.Program | None = None


class Launcher:
    def __init__(self, function: Callable[..., None], uneven: bool = False, eights: bool = False) -> None:
        self._uneven, self._eights = uneven, eights
        self.name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        declared = dict(function.__annotations__)
        self._bundles = [name for name, annotation in declared.items() if is_bundle(annotation)]
        function.__annotations__ |= dict.fromkeys(self._bundles, ti.template())
        with translation.free_function():
            self._kernel = ti.kernel(function)._primal
        self._kernel.return_type = ()  # Taichi cannot read `-> None`
        self._annotations = [declared[argument.name] for argument in self._kernel.arguments]
        leaves = [
            leaf for a in self._annotations for leaf in (fields_of(a).values() if is_bundle(a) else [a])
        ]
        self._static = [k for k, leaf in enumerate(leaves) if isinstance(leaf, ti.template)]
        dynamic = [k for k in range(len(leaves)) if k not in self._static]
        self._setters = [(k, (slot,), _setter(leaves[k])) for slot, k in enumerate(dynamic)]
        # Wide code generation lays vector parameters out differently from the launch context.
        self._wide = all(setter is not _set_vector for _, _, setter in self._setters)
        self._layout = struct.Struct("".join(_format(leaves[k]) for k in dynamic) + "Q")
        self._variants: dict[tuple[Any, ...], _Variant] = {}

    def __call__(self, *arguments: Any) -> None:
        values = arguments
        if self._bundles:
            values = tuple([leaf for a in arguments for leaf in (a if hasattr(a, "_fields") else (a,))])
        key = tuple([values[k] for k in self._static])
        variant = self._variants.get(key) or self._variants.setdefault(key, self._compile(arguments))
        if not (variant.module and self._launch_directly(variant, variant.module, values)):
            self._launch(variant, values, arguments)

    def _launch(self, variant: _Variant, values: Sequence[Any], arguments: Sequence[Any]) -> None:
        first, variant.launched = not variant.launched, True
        program, context = impl.get_runtime().prog, variant.definition.make_launch_context()
        for k, slot, setter in self._setters:
            if not setter(context, slot, values[k]):
                self._kernel.launch_kernel(variant.definition, *arguments)  # host memory: Taichi copies it
                return
        if first and program.config().arch == ti.cuda and sys.platform == "linux":
            launch = functools.partial(program.launch_kernel, variant.compiled, context)
            variant.module = ptx.rewritten(_assembly_of(launch), self._layout.size)
        else:
            program.launch_kernel(variant.compiled, context)

    def _launch_directly(self, variant: _Variant, module: ptx.Module, values: Sequence[Any]) -> bool:
        """False if an array is not from `allocate`."""
        words: list[Any] = []
        for k, _, setter in self._setters:
            if setter is _set_array:
                if not hasattr(values[k], "as_parameter"):
                    return False
                words += values[k].as_parameter
            elif setter is _set_vector:
                words.extend(values[k])
            else:
                words.append(values[k])
        variant.program = variant.program or cuda.Program(module, self._layout)
        variant.program(*words, _temporaries()[1])
        return True

    def _compile(self, arguments: tuple[Any, ...]) -> _Variant:
        for tell in observers:
            tell(self._kernel.func.__name__)
        program = impl.get_runtime().prog
        config, pairs = program.config(), zip(self._annotations, arguments, strict=True)
        stand_ins = [translation.Bundle(value) if is_bundle(kind) else value for kind, value in pairs]
        with ExitStack() as stack:
            stack.enter_context(translation.quick_translation())
            stack.enter_context(translation.declared_bundles())
            if self._eights or (self._wide and config.arch in WIDE_ARCHES):
                stack.enter_context(vectors.wide_vectors(config, self._eights))
            if config.arch in PAIRED_ARCHES:
                stack.enter_context(vectors.paired_words())
            if self._uneven:  # otherwise each core gets one long run of the loop
                stack.enter_context(replaced(config, make_cpu_multithreading_loop=False))
            definition = self._kernel.compiled_kernels[self._kernel.ensure_compiled(*stand_ins)]
            return _Variant(definition, program.compile_kernel(config, program.get_device_caps(), definition))


@contextmanager
def awaited_launches() -> Iterator[list[tuple[str, float]]]:
    """Waits for each kernel meanwhile, and lists its name and its seconds."""
    launches: list[tuple[str, float]] = []

    def timed(launcher: Launcher, *arguments: Any, launch: Any = Launcher.__call__) -> None:
        ti.sync()
        start = clock.perf_counter()
        launch(launcher, *arguments)
        ti.sync()
        launches.append((launcher.name, clock.perf_counter() - start))

    with replaced(Launcher, __call__=timed):
        yield launches


def _assembly_of(first_launch: Callable[[], None]) -> str:
    """Taichi generates it at a kernel's first launch, and gives it out only as a file in the working folder.

    So the process moves to another folder and back. That is all one call into C, which keeps the
    interpreter's lock, so no Python code on another thread sees it.
    """
    library, home = ctypes.PyDLL(None), os.open(".", os.O_PATH)
    with tempfile.TemporaryDirectory() as folder, replaced(impl.current_cfg(), print_kernel_asm=True):
        away = functools.partial(library.chdir, os.fsencode(folder))
        back = functools.partial(library.fchdir, home)
        calls: Any = away, first_launch, back
        try:
            list(map(cast(Any, operator.call), calls))
        finally:
            back()
            os.close(home)
        return "".join(file.read_text() for file in Path(folder).iterdir())


@functools.cache
def _temporaries() -> tuple[Any, int]:
    """Where the tasks of a kernel leave values for each other, and its address."""
    array = ti.ndarray(ti.u32, _TEMPORARY_WORDS)
    return array, impl.get_runtime().prog.get_ndarray_data_ptr_as_int(array.arr)


def _format(annotation: Any) -> str:
    """How Taichi lays out an argument, in `struct`'s notation."""
    if isinstance(annotation, ti.types.ndarray):
        return f"0Q{annotation.ndim}iQ"
    if isinstance(annotation, ti.lang.matrix.VectorType):
        return f"{annotation.n}f"
    return _SCALARS[id(annotation)][0]


def _setter(annotation: Any) -> Callable[[Any, tuple[int], Any], bool]:
    if isinstance(annotation, ti.types.ndarray):
        return _set_array
    if isinstance(annotation, ti.lang.matrix.VectorType):
        return _set_vector
    name = f"set_arg_{_SCALARS[id(annotation)][1]}"
    return lambda context, slot, value: getattr(context, name)(slot, value) is None


def _set_array(context: Any, slot: tuple[int], array: Any) -> bool:
    on_device = isinstance(array, Ndarray)
    if on_device:
        context.set_arg_ndarray(slot, array.arr)
    return on_device


def _set_vector(context: Any, slot: tuple[int], values: Any) -> bool:
    for k, value in enumerate(values):
        context.set_struct_arg_float((*slot, k), value)
    return True
