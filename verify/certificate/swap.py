"""Replacing several files of a folder together, and leaving its other files alone.

The new files are written to a staging folder first. While they move into place, a journal folder holds the old ones.
Any exception puts those back. If the process is killed in that moment, the journal stays until the next writer does it.
"""

import contextlib
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

JOURNAL = ".narrowproof-previous"
STAGING = ".narrowproof-staging"

_OLD, _ADDED = "old", "added"  # in the journal: copies of the replaced files, and empty markers for the new names


@contextlib.contextmanager
def staging(folder: Path, may_write: Callable[[str], bool]) -> Iterator[Path]:
    """Lock the folder, undo an unfinished swap, and give an empty folder to write the new files in."""
    created = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        try:
            _require_own_journal(folder, may_write)
            _undo(folder)
            shutil.rmtree(folder / STAGING, ignore_errors=True)
            (folder / STAGING).mkdir()
            (folder / STAGING / "new").mkdir()
            yield folder / STAGING / "new"
        finally:
            shutil.rmtree(folder / STAGING, ignore_errors=True)
            if created and not any(folder.iterdir()):
                folder.rmdir()


def swap(folder: Path, staged: Path, remove: Iterable[str]) -> None:
    """Move every staged file into the folder, and delete the files in `remove` that none of them replaces."""
    new, journal = files_in(staged), staged.with_name("journal")
    stale = sorted(set(remove) - set(new))
    journal.mkdir()
    for name in (*new, *stale):
        if os.path.lexists(folder / name):
            _keep(folder / name, _with_parent(journal / _OLD / name))
        else:
            _with_parent(journal / _ADDED / name).touch()
    for name in new:
        with (staged / name).open("rb+") as file:
            os.fsync(file.fileno())
    try:
        journal.replace(folder / JOURNAL)
        for name in new:
            (staged / name).replace(_with_parent(folder / name))
        for name in stale:
            (folder / name).unlink(missing_ok=True)
        (folder / JOURNAL).replace(journal)
    except BaseException:
        _undo(folder)
        raise


def files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir())


def _undo(folder: Path) -> None:
    journal = folder / JOURNAL
    if not os.path.lexists(journal):
        return
    for name in files_in(journal / _OLD):
        (journal / _OLD / name).replace(folder / name)
    for name in files_in(journal / _ADDED):
        (folder / name).unlink(missing_ok=True)
    shutil.rmtree(journal)


def _require_own_journal(folder: Path, may_write: Callable[[str], bool]) -> None:
    """A journal can come with a stranger's folder, so it may touch only the names that a swap writes."""
    journal = folder / JOURNAL
    names = [name for part in (_OLD, _ADDED) for name in files_in(journal / part)]
    paths = [journal, journal / _OLD, journal / _ADDED]
    paths += [folder / parent for name in names for parent in Path(name).parents[:-1]]
    if any(path.is_symlink() for path in paths) or not all(map(may_write, names)):
        raise OSError(f"{JOURNAL} was not left by narrowproof; remove it")


def _keep(source: Path, copy: Path) -> None:
    try:
        os.link(source, copy, follow_symlinks=False)
    except (OSError, NotImplementedError):  # a file system without hard links
        shutil.copy2(source, copy, follow_symlinks=False)


def _with_parent(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # some network file systems cannot lock
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
