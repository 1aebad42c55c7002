"""Inputs and expected results for the twelve other kernels, from NumPy alone. Run by ../yardstick/compare.py."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from workloads import Workload

f32, u32, u64 = np.float32, np.uint32, np.uint64


def blend(rng: np.random.Generator, scale: int) -> Workload:
    a, b = rng.integers(0, 256, (2, 65536 * scale), dtype=np.uint8)
    want = (a.astype(u32) * 100 + b.astype(u32) * 156) >> 8
    return Workload({"a": a, "b": b}, {"weight": u32(100)}, (a.size,), (256,), want.astype(np.uint8))


def fir(rng: np.random.Generator, scale: int) -> Workload:
    n, count = 16384 * scale, 12
    x, taps = (rng.integers(-8192, 8192, size, dtype=np.int16) for size in (n + count - 1, count))
    want = np.clip((sliding_window_view(x, count) @ taps.astype(np.int32)) >> 12, -32768, 32767)
    return Workload({"x": x, "taps": taps}, {"count": u32(count)}, (n,), (128,), want.astype(np.int16))


def mix64(rng: np.random.Generator, scale: int) -> Workload:
    h = x = rng.integers(0, 2**64, 4096 * scale, dtype=u64)
    for _ in range(16):
        h = (h ^ (h >> u64(30))) * u64(0xBF58476D1CE4E5B9)
        h = h ^ (h >> u64(27))
    return Workload({"x": x}, {"rounds": u32(16)}, (x.size,), (256,), h)


def polynomial(rng: np.random.Generator, scale: int) -> Workload:
    x, terms = rng.uniform(-1, 1, 8192 * scale), rng.uniform(-1, 1, 24)
    return Workload({"x": x, "terms": terms}, {"count": u32(24)}, (x.size,), (512,), np.polyval(terms, x), 1e-12)


def shade(rng: np.random.Generator, scale: int) -> Workload:
    a, b = rng.standard_normal((2, 32768 * scale), dtype=f32)
    return Workload({"a": a, "b": b}, {}, (a.size // 4,), (64,), a * b + a)


def median(rng: np.random.Generator, scale: int) -> Workload:
    x = rng.standard_normal(8192 * scale + 8, dtype=f32)
    return Workload({"x": x}, {}, (x.size - 8,), (256,), np.median(sliding_window_view(x, 9), axis=1))


def permute(rng: np.random.Generator, scale: int) -> Workload:
    x = rng.standard_normal((24, 8 * scale, 100), dtype=f32)
    extents: dict[str, np.generic] = dict(zip(("channels", "height", "width"), map(u32, x.shape)))
    return Workload({"x": x}, extents, (x.size,), (192,), x.transpose(1, 2, 0).copy())


def pool(rng: np.random.Generator, scale: int) -> Workload:
    x = rng.standard_normal((4096 * scale, 6), dtype=f32)
    return Workload({"x": x}, {"count": u32(6)}, (len(x),), (1,), x.sum(axis=1), 1e-5)


def sort(rng: np.random.Generator, scale: int) -> Workload:
    x = rng.integers(0, 2**32, (2 * scale, 1024), dtype=u32)
    return Workload({"x": x}, {}, (x.size,), (1024,), np.sort(x))


def halves(rng: np.random.Generator, scale: int) -> Workload:
    x, y = rng.standard_normal((2, 32768 * scale)).astype(np.float16)
    want = f32(1.5) * x.astype(f32) + y.astype(f32)
    return Workload({"x": x, "y": y}, {"gain": f32(1.5)}, (x.size,), (256,), want.astype(np.float16))


def softmax(rng: np.random.Generator, scale: int) -> Workload:
    x = rng.standard_normal((512 * scale, 32), dtype=f32)
    powers = np.exp(x.astype(np.float64))
    return Workload({"x": x}, {}, (x.size,), (128,), (powers / powers.sum(axis=1, keepdims=True)).astype(f32), 1e-6)


def tensor_cores(rng: np.random.Generator, scale: int) -> Workload:
    n = 64 * round(scale ** (1 / 3))
    a, b = rng.standard_normal((2, n, n)).astype(np.float16)
    return Workload({"a": a, "b": b}, {"n": u32(n)}, (2 * n, n // 16), (32, 1), a.astype(f32) @ b.astype(f32), 1e-3)


ALL: dict[str, Callable[[np.random.Generator, int], Workload]] = {
    make.__name__: make
    for make in (blend, fir, mix64, polynomial, shade, median, permute, pool, sort, halves, softmax, tensor_cores)
}
