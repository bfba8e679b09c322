"""Run the benchmarks, each in a process of its own, and rewrite their tables in the docs.

python -m benchmarks [NAME ...]
"""

import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs/benchmarks.md"
HEADER = "| job | ours | peer | ratio | |\n|---|---|---|---|---|\n"


def rerun(name):
    command, rows = [sys.executable, "-m", f"benchmarks.{name}"], []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, encoding="utf-8") as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            rows += [line] * line.startswith("| ")
    if process.returncode:
        sys.exit(f"benchmarks.{name} failed, so its table stays as it was.")
    before, marker, rest = PAGE.read_text("utf-8").partition(f"<!-- {name} -->\n")
    after = re.sub(r"\A(\|.*\n)*", "", rest)
    PAGE.write_text(before + marker + HEADER + "".join(rows) + after, "utf-8")


if __name__ == "__main__":
    known = re.findall(r"<!-- (\w+) -->", PAGE.read_text("utf-8"))
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"There is no benchmark {min(unknown)}. Choose from: {', '.join(known)}.")
    for name in sys.argv[1:] or known:
        rerun(name)
