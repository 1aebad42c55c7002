#!/usr/bin/env python3
"""Runs the tests that cubek's crates ship on refcube, and counts what became of them.

cubek's harness passes a test whose kernel the device lacks. So each test runs in a
process of its own, and the runtime's log has the last word. A test with a fault runs again with that kind allowed, to
see whether its results are right. Each test's output is kept in `target/shipped/logs`.
"""

import argparse
import json
import os
import re
import resource
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

HERE = Path(__file__).resolve().parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", HERE / "target")).resolve()
FEATURES = ["cpu-reference", "heavy", "multi-level", "tiled"]
CRATES = ["matmul", "reduce", "convolution", "attention"]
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


def run(program: str, test: str, seconds: int, allowed: list[str]) -> str:
    """What a test prints. The limit is on processor time, so a busy machine does not change the counts."""
    return subprocess.run(
        [program, "--exact", test],
        env={**os.environ, "REFCUBE_LOG": "true", "REFCUBE_ALLOW": ",".join(f":{kind}" for kind in allowed)},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    ).stdout


def faults(log: str) -> list[str]:
    return sorted(set(re.findall(r"refcube: `\w+` failed with ([\w-]+)", log)))


def outcome(log: str) -> str:
    warnings = sorted(set(re.findall(r"^warning\[([\w-]+)", log, re.MULTILINE)))
    if "test result:" not in log:
        return "did not finish"
    if "test result: ok" not in log:
        return "failed"
    if " 1 ignored" in log:
        return "ignored"
    if "refcube: refusal of" in log:
        return "passed, but a kernel was refused"
    if all(re.match(HELPERS, kernel) for kernel in re.findall(r"refcube: launch of `(\w+)`", log)):
        return "passed without launching the kernel under test"
    return "passed" + "".join(f", with the warning {warning}" for warning in warnings)


def report(crate: str, program: str, seconds: int, resumes: bool) -> bool:
    logs = TARGET / "shipped" / "logs" / crate
    logs.mkdir(parents=True, exist_ok=True)

    def logged(test: str, allowed: list[str]) -> str:
        log = logs / ".".join([*test.split("::"), *allowed, "txt"])
        if not (resumes and log.exists()):
            log.write_text(run(program, test, seconds, allowed))
        return log.read_text()

    counts: Counter[str] = Counter()
    for test in re.findall(r"^(\S+): test$", subprocess.check_output([program, "--list"], text=True), re.MULTILINE):
        log = logged(test, [])
        found = faults(log)
        result = f"has the fault {', '.join(found)}; allowed, {outcome(logged(test, found))}" if found else outcome(log)
        counts[result] += 1
        if not result.startswith("passed"):
            print(f"{test}: {result}", flush=True)
    for result, count in counts.most_common():
        print(f"cubek-{crate}: {count} {result}", flush=True)
    return all(result.startswith(("passed", "ignored")) for result in counts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--crate", action="append", choices=CRATES, help="[default: all]")
    parser.add_argument("--seconds", type=int, default=600, help="of processor time for each test")
    parser.add_argument("--resume", action="store_true", help="run only the tests that have no log")
    options = parser.parse_args()
    results = [report(crate, build(crate), options.seconds, options.resume) for crate in options.crate or CRATES]
    sys.exit(0 if all(results) else 1)
