"""The `wakeline` command. Modules here import heavy things only inside a command, so that it starts quickly."""

import os
import sys

import wakeline


def _search_pythonpath_last() -> None:
    """Moves PYTHONPATH to the end of `sys.path`, so that files an agent writes there cannot shadow libraries."""
    if given := os.environ.get("PYTHONPATH"):
        folders = set(map(os.path.abspath, given.split(os.pathsep))) - {os.path.dirname(wakeline.__path__[0])}
        sys.path.sort(key=folders.__contains__)


_search_pythonpath_last()
