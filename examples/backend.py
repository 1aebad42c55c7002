#!/usr/bin/env python3
"""A small backend for refcube's child-process protocol: scalar integers, one unit after another.

refcube conform --backend 'exec:python3 examples/backend.py'
"""

import base64
import itertools
import json
import math
import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

Json = Any

BITS = {"bool": 1} | {f"{sign}{bits}": bits for sign in "iu" for bits in (8, 16, 32, 64)}
ARITHMETIC: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "abs": abs,
    "min": min,
    "max": max,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
    "copy": int,
    "constant": int,
    "select": lambda condition, then, otherwise: then if condition else otherwise,
}
DEVICE = {
    "id": 0,
    "name": "Python example",
    "vendor": "refcube",
    "type_": "cpu",
    "status": "ready",
    "mem_size": 1 << 30,
    "pes": 1024,
    "ndims": 3,
    "wgsize": 1024,
    "wisize": [1024, 1024, 1024],
    "max_cubes": [1, 1, 1],
    "plane_dim": 1,
    "plane_dim_range": [1, 1],
    "shared_memory": 0,
    "types": list(BITS),
    "ops": [*ARITHMETIC, "load", "store", "if", "yield", "return"],
    "capabilities": {"widest_vector": 1, "has_packed_types": False},
}


def elem(variable: Json) -> str:
    return str(variable["ty"]["Data"][0]["Scalar"])


def wrap(value: int, of: str) -> int:
    """The value of type `of` that has the same low bits."""
    least = -(1 << BITS[of] - 1) if of.startswith("i") else 0
    return (value - least) % (1 << BITS[of]) + least


def read_region(items: Iterator[Json]) -> list[Json]:
    """The ops up to this region's `End`, each with the regions that follow it in the flat list."""
    ops: list[Json] = []
    for item in itertools.takewhile(lambda item: item != "End", items):
        if "Begin" in item:
            ops[-1]["regions"].append(read_region(items))
        else:
            ops.append(item["Op"] | {"regions": []})
    return ops


@dataclass
class Unit:
    """One unit of the launch's only cube."""

    builtins: dict[str, int]
    params: list[Json]
    constants: list[Json]
    variables: dict[str, int] = field(default_factory=dict)

    def value(self, variable: Json) -> int:
        ((kind, payload),) = variable["kind"].items()
        if kind == "Builtin":
            return self.builtins.get(payload, 0 if "Pos" in payload else 1)
        if kind in ("ConstantScalar", "GlobalScalar"):
            return wrap((self.params[payload] if kind == "GlobalScalar" else payload)["bits"], elem(variable))
        return self.variables[json.dumps(payload)]

    def item(self, array: Json, index: Json) -> memoryview:
        size, (position,) = math.ceil(BITS[elem(array)] / 8), array["kind"].values()
        start = self.value(index) * size
        return memoryview(self.params[position])[start : start + size]

    def run(self, ops: list[Json]) -> list[int] | None:
        """What the region yields, or None once the unit has returned."""
        for op in ops:
            name, operands = op["op"], op["operands"]
            results: list[int] | None = []
            if name == "load" and (constant := operands[0]["kind"].get("ConstantArray")):
                results = [self.constants[constant["id"]]["bits"][self.value(operands[1])]]
            elif name == "load":
                results = [int.from_bytes(self.item(*operands), "little")]
            elif name == "store":
                item = self.item(*operands[:2])
                item[:] = (self.value(operands[2]) % (1 << 8 * len(item))).to_bytes(len(item), "little")
            elif name == "if":
                results = self.run(op["regions"][0 if self.value(operands[0]) else 1])
            elif name == "yield":
                return [self.value(operand) for operand in operands]
            elif name != "return":
                results = [ARITHMETIC[name](*map(self.value, operands))]
            if results is None:
                break
            for variable, result in zip(op["results"], results, strict=True):
                self.variables[json.dumps(*variable["kind"].values())] = wrap(result, elem(variable))
        return None


def launch(job: Json) -> Json:
    kernel, arguments = job["module"]["kernels"][0], job["arguments"]
    buffers = {
        name: bytearray(base64.b64decode(it["buffer"]["data"])) for name, it in arguments.items() if "buffer" in it
    }

    def param(name: str) -> Json:
        ((kind, given),) = arguments[name].items()
        if kind == "alias":
            size = math.ceil(BITS[arguments[given["of"]]["buffer"]["elem"]] / 8)
            return param(given["of"])[(given["elements"] or {"start": 0})["start"] * size :]
        return memoryview(buffers[name])[given["margin"] :] if kind == "buffer" else given

    items = iter(kernel["body"])
    params = [param(name) for name in kernel["names"][: len(next(items)["Begin"])]]
    body, dims = read_region(items), job["cube_dim"]
    for number, position in enumerate(itertools.product(*map(range, reversed(dims)))):
        builtins = {"UnitPos": number, "AbsolutePos": number, "PlanePos": number, "CubeDim": math.prod(dims)}
        for axis, along, dim in zip("XYZ", reversed(position), dims, strict=True):
            builtins |= {f"UnitPos{axis}": along, f"AbsolutePos{axis}": along, f"CubeDim{axis}": dim}
        Unit(builtins, params, job["module"]["constants"]).run(body)
    return {"buffers": {name: base64.b64encode(data).decode() for name, data in buffers.items()}}


def answer(request: Json) -> Json:
    if "launch" in request:
        return {"done": launch(request["launch"])}
    return {"description": {"protocol": 1, "device": DEVICE}}


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(answer(json.loads(line))), flush=True)
