import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

CHECKOUT = Path(__file__).parents[2]


def test_constraints_pin_all_that_is_needed_to_a_version_that_fits():
    lines = [line for line in (CHECKOUT / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
    pins = {canonicalize_name(name): version for name, version in (line.split("==") for line in lines)}
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    waiting, seen, faults = [Requirement(line) for group in groups for line in group], set(), []
    while waiting:
        needed = waiting.pop()
        if needed in seen or needed.name == "wakeline":
            continue
        seen.add(needed)
        pin = pins.get(canonicalize_name(needed.name))
        if needed.url or pin is None or pin not in needed.specifier:
            faults.append((str(needed), pin))
        # Only what is installed can say what it needs in turn.
        for found in metadata.distributions(name=needed.name):
            waiting += [
                inner
                for inner in map(Requirement, found.requires or ())
                if not inner.marker or any(inner.marker.evaluate({"extra": extra}) for extra in ("", *needed.extras))
            ]
    assert faults == []
