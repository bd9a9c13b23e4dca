"""Lends this Python's libraries to another environment, so that an install asks no registry."""

from importlib import metadata

from packaging.requirements import Requirement


def link_requirements(requirements, site, extras=(), done=None):
    done = set() if done is None else done
    for needed in map(Requirement, requirements or ()):
        applies = not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in ("", *extras))
        if applies and needed not in done:
            done.add(needed)
            found = metadata.distribution(needed.name)
            for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
                if not (site / top).is_symlink():
                    (site / top).symlink_to(found.locate_file(top))
            link_requirements(found.requires, site, needed.extras, done)
