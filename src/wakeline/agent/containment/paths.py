"""Which paths an agent may not see, and which it may not change."""

import contextlib
import os
import site
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import wakeline
from wakeline.common.data_folder import DataFolder

_SYSTEM_PREFIXES = (Path("/"), Path("/usr"), Path("/usr/local"))


def secret_paths(folders: Iterable[Path], files: Iterable[Path]) -> list[Path]:
    """`folders` are data folders. Those of the servers that now run on this machine are added."""
    found = [file for file in files if os.path.isfile(file)]
    for folder in map(DataFolder, [*folders, *_running_servers_folders()]):
        # The key and the database may be links to somewhere else.
        database = os.path.realpath(folder.database)
        found += [folder.path, folder.secret_key, *(Path(database + end) for end in ("", "-wal", "-shm"))]
    return _outermost(found)


def code_paths(working_directories: Sequence[Path]) -> list[Path]:
    """Wakeline, its interpreter, and every place that the interpreter imports from, except the agent's own project."""
    package = Path(wakeline.__file__).parent
    if site.ENABLE_USER_SITE:
        # Python would run what an agent put there, so the folder has to exist to be made read-only.
        with contextlib.suppress(OSError):
            os.makedirs(site.getusersitepackages(), exist_ok=True)
    found = [package, Path(sys.executable), *(_import_path() - projects_on_import_path(working_directories))]
    found += [Path(site.getusersitepackages())] if site.ENABLE_USER_SITE else []
    found += [prefix for prefix in map(Path, (sys.prefix, sys.base_prefix)) if prefix not in _SYSTEM_PREFIXES]
    if package.parent.name == "src":
        # `scripts/run` installs a checkout again from these.
        found += [package.parents[1] / name for name in ("scripts", "pyproject.toml", "constraints.txt")]
    return _outermost(found)


def projects_on_import_path(working_directories: Sequence[Path]) -> set[Path]:
    """The folders on Python's path that overlap a working directory and hold neither Wakeline nor a library of it."""
    overlapping = {
        entry
        for entry in _import_path()
        if any(entry.is_relative_to(it) or it.is_relative_to(entry) for it in working_directories)
    }
    installed = [*site.getsitepackages(), site.getusersitepackages()]
    for name, module in list(sys.modules.items()) if overlapping else ():
        spec = getattr(module, "__spec__", None)
        if spec and spec.has_location and "." not in name and name not in ("__main__", "sitecustomize"):
            installed.append(str(Path(spec.origin).parents[1 if spec.submodule_search_locations else 0]))
    return overlapping - {Path(os.path.realpath(folder)) for folder in set(installed)}


def _import_path() -> set[Path]:
    return {Path(os.path.realpath(entry)) for entry in sys.path if os.path.exists(entry)}


def kernel_controls() -> list[Path]:
    """Root could write here to make the kernel start a program outside the sandbox."""
    return _outermost(map(Path, ("/proc/sys", "/proc/sysrq-trigger", "/sys"))) if os.geteuid() == 0 else []


def readable_disks() -> Iterator[Path]:
    """A disk's device shows every file on it, whatever is mounted over them."""
    for folder, _, names in os.walk("/dev"):
        for device in (Path(folder, name) for name in names):
            with contextlib.suppress(OSError):
                if stat.S_ISBLK(device.lstat().st_mode) and os.access(device, os.R_OK):
                    yield device


def _running_servers_folders() -> Iterator[Path]:
    """A server keeps its folder's lock file open. Only the processes that this user may inspect are found."""
    for process in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            for descriptor in os.listdir(f"/proc/{process}/fd"):
                with contextlib.suppress(OSError):
                    file = Path(os.readlink(f"/proc/{process}/fd/{descriptor}"))
                    folder = DataFolder(file.parent)
                    if file == folder.server_lock and any(map(Path.exists, (folder.database, folder.local_access))):
                        yield folder.path


def _outermost(paths: Iterable[Path]) -> list[Path]:
    """The real paths of those that exist, without any that lies inside another."""
    real = {Path(os.path.realpath(path)) for path in paths if os.path.exists(path)}
    return sorted(path for path in real if real.isdisjoint(path.parents))
