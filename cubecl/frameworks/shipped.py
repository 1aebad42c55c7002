#!/usr/bin/env python3
"""Runs the tests that cubek's crates ship on refcube, and counts what became of them.

Usage: shipped.py [matmul | reduce | convolution | attention ...]

cubek's harness takes a launch that failed for a kernel that the device lacks, and passes. So each test runs in a
process of its own, and the runtime's log has the last word.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

HERE = Path(__file__).resolve().parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", HERE / "target")).resolve()
FEATURES = ["cpu-reference", "heavy", "multi-level", "tiled"]
SECONDS = 300
# The kernels with which the harness makes inputs and reads outputs.
HELPERS = "arange_launch|cast_launch|copy_|eye_launch|prng_kernel|zeros_array"


def cargo(directory: Path, *arguments: str) -> str:
    environment = {**os.environ, "CARGO_TARGET_DIR": str(TARGET)}
    return subprocess.check_output(["cargo", *arguments], cwd=directory, env=environment, text=True)


def build(crate: str) -> str:
    """Builds a crate's tests, from where cargo unpacked them, in a copy of this package."""
    packages = json.loads(cargo(HERE, "metadata", "--locked", "--format-version=1"))["packages"]
    source = next(Path(it["manifest_path"]).parent for it in packages if it["name"] == f"cubek-{crate}")
    manifest = (HERE / "Cargo.toml").read_text().replace('"../shim"', json.dumps(str(HERE.parent / "shim")))
    manifest += f"[[test]]\nname = '{crate}'\npath = {json.dumps(str(source / 'tests' / 'lib.rs'))}\n"
    manifest += "[lints.rust]\nunexpected_cfgs = 'allow'\n"
    manifest += "[features]\n" + "".join(f"{feature} = []\n" for feature in FEATURES)
    package = TARGET / "shipped"
    package.mkdir(parents=True, exist_ok=True)
    (package / "Cargo.toml").write_text(manifest)
    shutil.copy(HERE / "Cargo.lock", package)
    messages = cargo(package, "test", "--no-run", "--all-features", "--message-format=json-render-diagnostics")
    return next(filter(None, (json.loads(line).get("executable") for line in messages.splitlines())))


def outcome(program: str, test: str) -> str:
    environment = {**os.environ, "REFCUBE_LOG": "true"}
    try:
        run = subprocess.run(
            [program, "--exact", test], env=environment, capture_output=True, text=True, timeout=SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        return "timed out"
    errors = sorted(set(re.findall(r"^refcube: `\w+` failed with ([\w-]+)", run.stderr, re.MULTILINE)))
    warnings = sorted(set(re.findall(r"^warning\[([\w-]+)", run.stderr, re.MULTILINE)))
    kernels = re.findall(r"^refcube: launch of `(\w+)`", run.stderr, re.MULTILINE)
    if errors:
        return "has the fault " + ", ".join(errors)
    if run.returncode != 0:
        return "failed"
    if "1 ignored" in run.stdout:
        return "ignored"
    if "refcube: refusal of" in run.stderr:
        return "passed, but a kernel was refused"
    if all(re.match(HELPERS, kernel) for kernel in kernels):
        return "passed without launching the kernel under test"
    return "passed" + "".join(f", with the warning {warning}" for warning in warnings)


def report(crate: str, program: str) -> bool:
    listing = subprocess.check_output([program, "--list"], text=True)
    counts: Counter[str] = Counter()
    for test in re.findall(r"^(\S+): test$", listing, re.MULTILINE):
        result = outcome(program, test)
        counts[result] += 1
        if result != "passed":
            print(f"{test}: {result}", flush=True)
    for result, count in counts.most_common():
        print(f"cubek-{crate}: {count} {result}", flush=True)
    return not (counts["failed"] or counts["timed out"])


if __name__ == "__main__":
    crates = sys.argv[1:] or ["matmul", "reduce", "convolution", "attention"]
    results = [report(crate, build(crate)) for crate in crates]
    sys.exit(0 if all(results) else 1)
