"""Rewrites the CUDA assembly that Taichi generates, so that a kernel takes its arguments as CUDA C++ would.

Taichi copies the arguments to device memory for each launch, and reads an array's address from there again
after every store. Here they become the kernel's parameter, which is an operand of any instruction for free.
Nothing else about the code changes. What the rewriting cannot follow it refuses, and Taichi launches that.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_FUNCTION = re.compile(r"^(?:\.visible \.entry|\.func) (\w+)\((.*?)\)([^{;]*)^\{$(.*?)^\}$", re.M | re.S)
_CALL = re.compile(r"\{\s*\.reg [^{}]*\[param2\+0\], ([^;]+);\s*call(?:\.uni)?\s+(function_body\w*),[^{}]*\}")
_LOAD = re.compile(r"\s*ld(?:\.param|\.global)?(?:\.nc)?(\S*)\s+(.+), \[([%\w]+)(?:\+(-?\d+))?\];")
_COPY = re.compile(r"\s*(?:mov|cvta\.to\.global|add)\.[bsu]64\s+(%\w+), ([%\w]+)(?:, (-?\d+))?;")
_REGISTER = re.compile(r"%\w+")
_NAME = re.compile(r"%rd\d+|\w+_param_0")
_GENERIC = re.compile(r"\b(ld|st|atom)(?=\.(?:v[24]|[bfsu]\d+|add|min|max|and|or|xor|cas|exch)\b)")
_NOT_GLOBAL = re.compile(r"cvta\.(?!to|global)")  # makes a generic address that is not of an array

# Taichi's pointers that a kernel follows: from its context to the arguments, and to its temporaries.
_LEADS_TO = {("context", 0): "arguments", ("context", 8): "runtime"}
_TEMPORARIES = "runtime", 32872

_Pointers = dict[str, tuple[str, int]]  # for a register: what it points into, and at which byte


class Module(NamedTuple):
    text: str
    tasks: dict[str, int]  # the entries in the order of their launches, each with its threads a block


class _Unknown(Exception):
    """The code uses one of Taichi's pointers for more than a load."""


def rewritten(text: str, size: int) -> Module | None:
    """Each entry then takes `size` bytes: Taichi's arguments, and in the last 8 the temporaries' address."""
    text = re.sub(r"\s*//.*", "", text.rstrip("\0"))
    bodies = {found[1]: found[4] for found in _FUNCTION.finditer(text)}
    tasks: dict[str, int] = {}

    def direct(name: str, body: str) -> str:
        return "\n".join(_direct_lines(body.splitlines(), f"{name}_param_0", size))

    def inlined(call: re.Match[str]) -> str:
        """LLVM leaves the body of a long loop a function, which could not read the entry's parameter."""
        index, name = call.groups()
        body = re.sub(rf"ld\.param(\.u32\s+%r\d+), \[{name}_param_2\]", r"mov\1, %index", bodies[name])
        if f"{name}_param_1" in body:
            raise _Unknown
        body = direct(name, body).replace("ret;", f"bra.uni $after_{name};")
        return f"{{\n.reg .b32 %index;\nmov.b32 %index, {index};\n{{{body}\n}}\n}}\n$after_{name}:"

    def function(found: re.Match[str]) -> str:
        name, _, limits, body = found.groups()
        if found[0].startswith(".func"):
            return "" if name.startswith("function_body") else found[0]
        if not (threads := re.search(r"\.maxntid (\d+)", limits)):
            raise _Unknown
        tasks[name] = int(threads[1])
        if _CALL.search(body):
            body = re.sub(r".*st\.local.*", "", body)  # a copy of the context, for the call
        body = _CALL.sub(inlined, direct(name, body))
        if "function_body" in re.sub(r"\$after_\w+", "", body):
            raise _Unknown
        return f".visible .entry {name}(.param .align 8 .b8 arguments[{size}]){limits}{{{body}\n}}"

    try:
        text = re.sub(r"^\.func function_body\w*\s*\([^)]*\)\s*;", "", text, flags=re.M)
        text = _FUNCTION.sub(function, text)
        return Module(text, tasks) if tasks and ".extern" not in text else None
    except _Unknown:
        return None


def _pointers(lines: list[str], context: str) -> _Pointers:
    """A register may be set further down than it is used, so this goes round until nothing is new."""
    known: _Pointers = {context: ("context", 0)} if "_kernel_" in context else {context: ("call", 0)}
    steps = [step for line in lines if (step := _LOAD.match(line) or _COPY.match(line))]
    count = 0
    while count < (count := len(known)):
        for step in steps:
            target, source, offset = step.groups()[-3:]
            if source in known:
                kind, at = known[source][0], known[source][1] + int(offset or 0)
                if step.re is _COPY:
                    known.setdefault(target, (kind, at))
                elif kind == "call" or (kind, at) in _LEADS_TO:
                    known.setdefault(target, (_LEADS_TO.get((kind, at), "context"), 0))
    return known


def _direct_lines(lines: list[str], context: str, size: int) -> Iterator[str]:
    known = _pointers(lines, context)
    all_global = not any(map(_NOT_GLOBAL.search, lines))
    for line in lines:
        if not any(name in known for name in _NAME.findall(line)):
            yield _GENERIC.sub(r"\1.global", line) if all_global else line
            continue
        step = _LOAD.match(line) or _COPY.match(line)
        if not step or step.groups()[-2] not in known:
            raise _Unknown
        target, source, offset = step.groups()[-3:]
        kind, at = known[source][0], known[source][1] + int(offset or 0)
        if step.re is _COPY:
            if known[target] != (kind, at):
                raise _Unknown
        elif target in known:
            if known[target] != ("context" if kind == "call" else _LEADS_TO.get((kind, at)), 0):
                raise _Unknown
        elif kind == "arguments" or (kind, at) == _TEMPORARIES:
            yield f"\tld.param{step[1]} {target}, [arguments+{at if kind == 'arguments' else size - 8}];"
        elif kind != "context" or sum(target in _REGISTER.findall(other) for other in lines) > 1:
            raise _Unknown  # unless it was only loaded to be copied for a call
