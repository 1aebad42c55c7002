"""The example backend, but with the fault that its argument names whenever a kernel has a `sub`."""

import base64
import json
import runpy
import sys
import time
from pathlib import Path

example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "backend.py"))
example["DEVICE"]["name"] = "<b>&faulty"

for line in sys.stdin:
    request = json.loads(line)
    answer = example["answer"](request)
    fault = sys.argv[1] if '"op":"sub"' in line else None
    if fault == "crashes":
        sys.exit(7)
    elif fault == "hangs":
        time.sleep(60)
    elif fault == "babbles":
        answer = "<rubbish>"
    elif fault == "skips":
        answer["done"]["buffers"]["out"] = request["launch"]["arguments"]["out"]["buffer"]["data"]
    elif fault == "overruns":
        for name, buffer in answer["done"]["buffers"].items():
            if name.startswith("out"):
                data = bytearray(base64.b64decode(buffer))
                data[-request["launch"]["arguments"][name]["buffer"]["margin"]] ^= 1
                answer["done"]["buffers"][name] = base64.b64encode(data).decode()
    print(json.dumps(answer), flush=True)
