"""Prints the Python names, commands and options that a user's program can depend on. Any release can run this."""

import importlib
import inspect
import sys

import typer

from wakeline.cli import main

TESTING = [f"testing.{name}" for name in ("conformance", "context", "provider", "rig", "turn")]
MODULES = ["agent", "adapters.api", "errors", "wire.daemon", *TESTING]


def python_names(module):
    defined = [name for name, it in vars(module).items() if getattr(it, "__module__", None) == module.__name__]
    for name in getattr(module, "__all__", defined):
        yield f"{module.__name__}.{name}"
        if inspect.isclass(value := getattr(module, name)):
            for member in {*dir(value), *getattr(value, "__dataclass_fields__", ())}:
                yield f"{module.__name__}.{name}.{member}"


def command_lines(command, words):
    yield words
    for parameter in command.params:
        yield from (f"{words} {flag}" for flag in parameter.opts + parameter.secondary_opts if flag.startswith("-"))
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from command_lines(subcommand, f"{words} {name}")


if __name__ == "__main__":
    # The conformance suite imports pytest, which a release is installed without. The argument says where it is.
    sys.path.append(sys.argv[1])
    names = [name for module in MODULES for name in python_names(importlib.import_module(f"wakeline.{module}"))]
    print(*(name for name in names if "._" not in name), sep="\n")
    app = main.build_app() if hasattr(main, "build_app") else main.app  # 0.1.0 has the second.
    print(*command_lines(typer.main.get_command(app), "wakeline"), sep="\n")
