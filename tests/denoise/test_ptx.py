"""Rewriting CUDA assembly, on small modules of the shapes that Taichi generates."""

import re

import pytest

from denoise import ptx

HEADER = ".version 6.3\n.target sm_75\n.address_size 64\n"
ARGUMENTS = "ld.param.u64 %rd1, [NAME_param_0];", "cvta.to.global.u64 %rd2, %rd1;"
CALL = """{ // callseq 0, 0
.reg .b32 temp_param_reg;
.param .b64 param0;
st.param.b64 [param0+0], %rd3;
.param .b32 param2;
st.param.b32 [param2+0], %r7;
call.uni
function_body,
(
param0,
param2
);
} // callseq 0""".splitlines()


def block(lines):
    return "{\n" + "".join(f"\t{line}\n" for line in lines) + "}\n"


def entry(*lines, name="fill_kernel_1_range_for", threads=128):
    head = f".visible .entry NAME(\n\t.param .align 8 .b8 NAME_param_0[32]\n)\n.maxntid {threads}, 1, 1\n"
    return (head + block(lines)).replace("NAME", name)


def body(*lines):
    return ".func function_body(\n\t.param .b64 function_body_param_0\n)\n" + block(lines)


def instructions(*functions):
    module = ptx.rewritten(HEADER + "".join(functions), 40)
    return [" ".join(line.split()) for line in module.text.splitlines() if re.match(r"\s*[a-z].*;", line)]


def test_arguments_come_from_the_parameter_and_arrays_are_global():
    assert instructions(
        entry(
            *ARGUMENTS,
            "ld.global.u64 %rd3, [%rd2+8];",
            "add.s64 %rd4, %rd2, 16;",
            "ld.global.v2.f32 {%f1, %f2}, [%rd4+8];",
            "ld.v4.u32 {%r1, %r2, %r3, %r4}, [%rd3];",
            "st.local.u32 [%rd9], %r1;",
            "atom.add.u32 %r5, [%rd3], 1;",
            "st.f32 [%rd3+4], %f1;",
        )
    ) == [
        "ld.param.u64 %rd3, [arguments+8];",
        "ld.param.v2.f32 {%f1, %f2}, [arguments+24];",
        "ld.global.v4.u32 {%r1, %r2, %r3, %r4}, [%rd3];",
        "st.local.u32 [%rd9], %r1;",
        "atom.global.add.u32 %r5, [%rd3], 1;",
        "st.global.f32 [%rd3+4], %f1;",
    ]


def test_tasks_keep_their_order_and_share_the_temporaries():
    lines = "ld.param.u64 %rd1, [NAME_param_0+8];", "ld.global.u64 %rd2, [%rd1+32872];"
    tasks = entry(*lines, name="fill_kernel_0_serial", threads=1), entry(*lines)
    assert instructions(*tasks) == ["ld.param.u64 %rd2, [arguments+32];"] * 2
    found = ptx.rewritten(HEADER + "".join(tasks), 40).tasks
    assert list(found.items()) == [("fill_kernel_0_serial", 1), ("fill_kernel_1_range_for", 128)]


def test_a_generic_access_stays_so_where_it_may_be_to_shared_memory():
    lines = ["cvta.shared.u64 %rd5, %rd4;", "ld.u32 %r1, [%rd5];"]
    assert instructions(entry(*lines)) == lines


def test_the_body_of_a_long_loop_is_inlined():
    loop = body(
        "ld.param.u32 %r7, [function_body_param_2];",
        "ld.param.u64 %rd1, [function_body_param_0];",
        "ld.u64 %rd2, [%rd1];",
        "ld.u64 %rd3, [%rd2+8];",
        "st.u32 [%rd3], %r7;",
        "ret;",
    )
    assert instructions(entry(ARGUMENTS[0], "st.local.u64 [%rd2], %rd1;", *CALL, "ret;"), loop) == [
        "mov.b32 %index, %r7;",
        "mov.u32 %r7, %index;",
        "ld.param.u64 %rd3, [arguments+8];",
        "st.global.u32 [%rd3], %r7;",
        "bra.uni $after_function_body;",
        "ret;",
    ]


@pytest.mark.parametrize(
    "lines",
    [
        ["st.u64 [%rd9], %rd2;"],
        ["add.s64 %rd3, %rd2, %rd9;"],
        ["add.s64 %rd3, %rd2, 8;", "add.s64 %rd3, %rd2, 16;"],
        ["mov.u64 %rd3, %rd9;", "mov.u64 %rd3, %rd2;"],
        ["ld.param.u64 %rd3, [NAME_param_0+8];", "ld.u32 %r1, [%rd3+64];"],
        ["ld.param.u64 %rd3, [NAME_param_0+24];", "st.u64 [%rd3], %rd9;"],
    ],
    ids=["stored", "indexed", "two offsets", "two sources", "the runtime", "a result"],
)
def test_what_cannot_be_followed_is_refused(lines):
    assert ptx.rewritten(HEADER + entry(*ARGUMENTS), 40)
    assert ptx.rewritten(HEADER + entry(*ARGUMENTS, *lines), 40) is None
