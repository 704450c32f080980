"""Run every ``bench_NAME`` module, or those named, and print a Markdown table for each."""

import importlib
import pkgutil
import sys
from dataclasses import astuple

import benchmarks
from benchmarks.harness import DATA


def main() -> None:
    modules = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    known = [name.removeprefix("bench_") for name in modules if name.startswith("bench_")]
    names = sys.argv[1:] or known
    if not set(names) <= set(known):
        sys.exit(f"usage: python -m benchmarks [{' | '.join(known)}]...")
    if not DATA.is_dir():
        sys.exit(f"The benchmarks need the real images and sequences in {DATA}.")
    for name in names:
        print(f"\n### {name}\n\n| Case | rgbtfuse | Beside | Ratio | Target |\n|---|---|---|---|---|")
        for row in importlib.import_module(f"benchmarks.bench_{name}").run():
            print("|", " | ".join(astuple(row)), "|", flush=True)


if __name__ == "__main__":
    main()
