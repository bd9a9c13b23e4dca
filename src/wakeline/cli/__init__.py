"""The `wakeline` command. Modules here import heavy things only inside a command, so that it starts quickly."""

import os
import sys

import wakeline


def _search_pythonpath_last() -> None:
    """An agent may work in a folder of PYTHONPATH, and its files must not stand in for Wakeline's libraries."""
    if given := os.environ.get("PYTHONPATH"):
        folders = set(map(os.path.abspath, given.split(os.pathsep))) - {os.path.dirname(wakeline.__path__[0])}
        sys.path.sort(key=folders.__contains__)


_search_pythonpath_last()
