"""Time Talweg beside its peers: python -m benchmarks [NAME...] [--data FOLDER]"""

import argparse
import subprocess
import sys
from importlib import import_module
from pathlib import Path

NAMES = sorted(
    path.stem
    for path in Path(__file__).parent.glob("[a-z]*.py")
    if "\ndef run(" in path.read_text()
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}")
parser.add_argument("--data", type=Path, help="the folder of real tables")
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(NAMES):
    parser.error(f"no benchmark named {', '.join(unknown)}")

if len(arguments.names) == 1:
    module = import_module(f"benchmarks.{arguments.names[0]}")
    print(f"## {arguments.names[0]}\n\n{module.__doc__}")
    module.run(arguments.data)
else:
    # A process for each, so that one peer's idle threads do not slow the next.
    options = ["--data", str(arguments.data)] if arguments.data else []
    for name in arguments.names or NAMES:
        subprocess.run([sys.executable, "-m", "benchmarks", name, *options], check=True)
