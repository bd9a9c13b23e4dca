"""Runs each target under atheris, in a process of its own, one after another."""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_SLOWEST_S = 2
"""Of CPU time for one input, with the instrumentation's cost."""


def fuzz(name: str, options: argparse.Namespace) -> None:
    import atheris

    with atheris.instrument_imports(include=["wakeline"], exclude=["wakeline.store"]):
        from fuzz.mutation import mutated
        from fuzz.targets import open_target

    with open_target(name, options.samples) as target:

        def check(data: bytes) -> None:
            started = time.process_time()
            target.check(data)
            assert time.process_time() - started < _SLOWEST_S, "It took too long"

        def mutate(data: bytes, max_size: int, seed: int) -> bytes:
            changed = mutated(data, seed, lambda part: atheris.Mutate(part, len(part) + 64))
            return changed if len(changed) <= max_size else data

        for number, seed in enumerate(target.seeds):
            (options.corpus / f"seed-{number}").write_bytes(seed)
        flags = {
            "max_total_time": options.seconds,
            "max_len": 60_000 if target.takes_json else 1000,
            "timeout": 30,
            "print_final_stats": 1,
            "artifact_prefix": f"{options.findings}/{name}-",
        }
        arguments = [name, str(options.corpus), *(f"-{flag}={value}" for flag, value in flags.items())]
        atheris.Setup(arguments, check, **({"custom_mutator": mutate} if target.takes_json else {}))
        atheris.Fuzz()


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", help="all of them, unless named")
    parser.add_argument("--seconds", type=int, default=30, help="for each target")
    parser.add_argument("--samples", type=Path, help="more seeds: a folder with PROVIDER/EVENT.*.json")
    parser.add_argument("--findings", type=Path, default=Path(tempfile.gettempdir()), help="where failing inputs go")
    parser.add_argument("--corpus", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.corpus:
        fuzz(options.targets[0], options)
        return 0

    from fuzz.targets import NAMES

    if unknown := set(options.targets) - set(NAMES):
        parser.error(f"no target {', '.join(unknown)}; there are {', '.join(NAMES)}")
    options.findings.mkdir(parents=True, exist_ok=True)
    shared = [f"--{flag}={value}" for flag, value in vars(options).items() if flag != "targets" and value is not None]
    failures = 0
    for name in options.targets or NAMES:
        with tempfile.TemporaryDirectory() as corpus:
            command = [sys.executable, "-m", "fuzz", name, f"--corpus={corpus}", *shared]
            run = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
        executions = re.findall(r"number_of_executed_units: (\d+)", run.stdout) or ["no"]
        print(f"{name}: {executions[-1]} executions, {'FAILED' if run.returncode else 'passed'}", flush=True)
        if run.returncode:
            failures += 1
            print(re.sub(r"(?m)^(#\d|INFO|stat::|0x|Base64).*\n", "", run.stdout), flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
