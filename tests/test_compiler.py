"""Kernels as denoise.compiler translates and launches them."""

import gc
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

from denoise import compiler, device
from denoise.compiler import Static, func, inline, kernel, launcher, ti, uneven_kernel, vectors
from denoise.device import Floats, Records, Words

pytestmark = pytest.mark.usefixtures("backend")

Vectors = ti.types.ndarray(ti.math.vec4, 1)
COUNT = 64


def on_device(dtype, values):
    array = device.array(dtype, len(values))
    array.from_numpy(values)
    return array


@pytest.fixture(params=["plain", "wide"])
def compiled(request, backend, monkeypatch):
    """Makes a kernel in either mode. Vulkan has no wide mode, and stays plain."""
    wide, entered, enter = request.param == "wide" and backend != "vulkan", [], vectors.wide_vectors
    monkeypatch.setattr(launcher, "WIDE_ARCHES", {ti.cpu, ti.cuda} if wide else set())
    monkeypatch.setattr(vectors, "wide_vectors", lambda *given: entered.append(given) or enter(*given))
    yield kernel
    assert bool(entered) == wide


def test_operations_on_float_vectors(compiled):
    def operate(first: Vectors, second: Vectors, results: Vectors) -> None:
        for k in first:
            a, b = first[k], second[k]
            changed = a
            changed -= b
            changed *= 2
            changed[k & 3] = 7.0
            values = ti.static(
                [
                    a + b * 2 - 1 / b,
                    -a,
                    ti.min(a, b, 0.5) + ti.max(a, 0),
                    abs(a) + ti.floor(a) + ti.sqrt(b) + ti.rsqrt(b) + ti.exp(a),
                    ti.select(a < b, a, 3.0),
                    ti.select(a[0] < 0.0, a, b),
                    ti.select((a > 0.0) & (b > 1.0), 1.0, 0.0),
                    ti.cast(ti.cast(a * 3.0, ti.i32), ti.f32),
                    a.wzyx * a.dot(b) + a.sum() + b.max(),
                    ti.math.vec4(a.xy, b.zw),
                    ti.math.vec4(ti.math.mat3(a.xyz, b.xyz, a.yzw) @ b.yzw, 0.0),
                    changed,
                ]
            )
            for row in ti.static(range(len(values))):
                results[row * COUNT + k] = values[row]

    a, b = np.random.default_rng(0).uniform([[[-2]], [[0.1]]], 2, (2, COUNT, 4)).astype(np.float32)
    product = np.einsum("nij,nj->ni", np.stack([a[:, :3], b[:, :3], a[:, 1:]], axis=1), b[:, 1:])
    expected = [
        a + b * 2 - 1 / b,
        -a,
        np.minimum(np.minimum(a, b), 0.5) + np.maximum(a, 0),
        abs(a) + np.floor(a) + b**0.5 + b**-0.5 + np.exp(a),
        np.where(a < b, a, 3),
        np.where(a[:, :1] < 0, a, b),
        (a > 0) & (b > 1),
        np.trunc(a * 3),
        a[:, ::-1] * (a * b).sum(axis=1)[:, None] + (a.sum(axis=1) + b.max(axis=1))[:, None],
        np.hstack([a[:, :2], b[:, 2:]]),
        np.pad(product, ((0, 0), (0, 1))),
        np.where(np.arange(COUNT)[:, None] % 4 == np.arange(4), 7, 2 * (a - b)),
    ]
    results = device.array(ti.math.vec4, len(expected) * COUNT)
    compiled(operate)(on_device(ti.math.vec4, a), on_device(ti.math.vec4, b), results)
    np.testing.assert_allclose(results.to_numpy().reshape(-1, COUNT, 4), expected, rtol=1e-4, atol=1e-5)


def test_operations_on_vectors_of_words(compiled):
    def operate(records: Records, results: Records) -> None:
        for k in records:
            words = records[k]
            results[k] = (words >> 7 ^ words << 16 | 1) * ti.u32(0x9E3779B9) - words
            results[COUNT + k] = ti.min(words, words.yzwx) // 3
            results[2 * COUNT + k] = ti.cast(ti.cast(words, ti.i32) >> 4, ti.u32)
            records[k][2] = ti.u32(k)

    words = np.random.default_rng(1).integers(0, 2**32, (COUNT, 4), np.uint32)
    records, results = on_device(ti.math.uvec4, words), device.array(ti.math.uvec4, 3 * COUNT)
    compiled(operate)(records, results)
    expected = [
        (words >> 7 ^ words << 16 | 1) * np.uint32(0x9E3779B9) - words,
        np.minimum(words, np.roll(words, -1, axis=1)) // 3,
        (words.view(np.int32) >> 4).view(np.uint32),
    ]
    np.testing.assert_array_equal(results.to_numpy().reshape(3, COUNT, 4), expected)
    words[:, 2] = np.arange(COUNT)
    np.testing.assert_array_equal(records.to_numpy(), words)


class Bundle(NamedTuple):
    source: Words
    offset: ti.i32
    doubled: Static
    salt: ti.u32
    scale: ti.f32


@func
def _mixed(bundle: Bundle, k: ti.i32) -> tuple[ti.f32, ti.i32]:
    value = ti.f32(bundle.source[k] ^ bundle.salt) * bundle.scale
    if ti.static(bundle.doubled):
        value *= 2.0
    return value, bundle.offset


@pytest.mark.parametrize("decorate", [kernel, uneven_kernel])
def test_a_bundle_carries_new_values_at_each_launch_and_keeps_no_array_alive(decorate):
    @decorate
    def fill(count: ti.i32, bundle: Bundle, results: Floats) -> None:
        for k in range(count):
            value, offset = _mixed(bundle, k)
            results[k] = value + offset

    gc.collect()
    results = device.array(ti.f32, 1000)
    held = compiler.allocated_bytes()
    for offset, doubled, scale in ((-5, False, 0.5), (3, True, 2.0), (9, False, -1.0)):
        source = device.upload(np.arange(1000, dtype=np.uint32) + 0xF0000000)
        fill(1000, Bundle(source, offset, doubled, 0xF0000000, scale), results)
        np.testing.assert_array_equal(results.to_numpy(), np.arange(1000) * scale * (1 + doubled) + offset)
    del source
    gc.collect()
    assert compiler.allocated_bytes() == held


def test_one_kernel_takes_host_arrays_device_arrays_and_vectors():
    @kernel
    def add(shift: ti.math.vec4, values: Floats) -> None:
        for k in values:
            values[k] = values[k] + shift[0] + 10.0 * shift[3]

    host, there = np.zeros(3, np.float32), device.array(ti.f32, 3)
    for values in (there, host, there, host):
        add((1, 0, 0, 2), values)
    assert host.tolist() == there.to_numpy().tolist() == [42] * 3


def test_an_inline_function_evaluates_its_argument_once():
    @inline
    def squared(value: ti.i32) -> ti.i32:
        return value * value

    @kernel
    def count(values: device.Integers) -> None:
        for _ in range(1):
            values[1] = squared(ti.atomic_add(values[0], 1) + 1)

    values = np.array([2, 0], np.int32)
    count(values)
    assert values.tolist() == [3, 9]


def test_a_failed_translation_names_its_line_and_restores_taichi(compiled):
    def broken(values: Floats) -> None:
        values[0] = values.no_such_attribute

    def replaced():
        return ti.cast, vectors.ops._binary_operation, compiler.impl.current_cfg().real_matrix_scalarize

    before = replaced()
    with pytest.raises(ti.TaichiCompilationError, match=f"line {broken.__code__.co_firstlineno + 1}"):
        compiled(broken)(np.zeros(1, np.float32))
    assert replaced() == before


def test_dropped_arrays_are_freed_and_new_ones_are_zero(backend):
    """In a process of its own, whose peak of memory says so wherever the device is the processor."""
    script = f"""
import gc, resource
from denoise import compiler, device
device.start({backend!r})
peaks = []
for _ in range(12):
    array = device.array(compiler.ti.math.vec4, 1 << 21)
    assert compiler.allocated_bytes() == 1 << 25 and not array.to_numpy().any()
    array.fill(1)
    del array
    gc.collect()
    peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
assert compiler.allocated_bytes() == 0 and peaks[-1] < 1.2 * peaks[2], peaks
"""
    subprocess.run([sys.executable, "-c", script], check=True)
