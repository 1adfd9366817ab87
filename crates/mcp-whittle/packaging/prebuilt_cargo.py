"""Stands in for cargo under maturin, which has no way to pack a program that is already built.

Asked to compile, it reports the program in PREBUILT as the result. So every package holds the same
bytes, and a release takes one build. Any other command goes to the real cargo.
"""

import json
import os
import subprocess
import sys


def main() -> None:
    if sys.argv[1] not in ("build", "rustc"):
        sys.exit(subprocess.run(["cargo", *sys.argv[1:]], check=False).returncode)
    prebuilt = json.loads(os.environ["PREBUILT"])
    artifact = {
        "reason": "compiler-artifact",
        "package_id": prebuilt["id"],
        "manifest_path": prebuilt["manifest_path"],
        "target": prebuilt["target"],
        "profile": {
            "opt_level": "3",
            "debug_assertions": False,
            "overflow_checks": False,
            "test": False,
        },
        "features": [],
        "filenames": [prebuilt["program"]],
        "executable": prebuilt["program"],
        "fresh": True,
    }
    print(json.dumps(artifact))


if __name__ == "__main__":
    main()
