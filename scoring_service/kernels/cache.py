"""Compiled kernels on disk.

A compiled kernel holds copies of the kernels and constants that it uses, from whatever file.
So the cache has a folder for each state of all the source that a kernel can reach.

What is kept here is run as code, so it is never read from where another user can write.
"""

import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from scoring_service.files import replacing

# The parts of the package that may hold kernels, or what kernels use.
SOURCES = (
    *("arrays", "draws", "kernels", "irt", "programs"),
    *("methods", "engine", "records", "scoring", "cat"),
)
MOST_FOLDERS = 10
CHECKSUM_BYTES = 32


def covers(module: str) -> bool:
    """Whether a change to this module makes the kernels be compiled again."""
    return module.removeprefix("scoring_service.").partition(".")[0] in SOURCES


def _source_digest() -> str:
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for name in SOURCES:
        for path in sorted([*package.glob(f"{name}.py"), *package.glob(f"{name}/**/*.py")]):
            digest.update(f"\0{path.relative_to(package)}\0".encode() + path.read_bytes())
    return digest.hexdigest()


_IMPORTED_SOURCE = _source_digest()


class Cache:
    def __init__(self, compiler: str) -> None:
        """`compiler` describes all else that decides the machine code, such as the processor."""
        self._name = f"kernels-{short_hash(_IMPORTED_SOURCE + compiler)}"

    def read(self, entry: str) -> bytes | None:
        """What was written under this name, unless it is missing, damaged or not private."""
        for root in _roots():
            with suppress(OSError):
                if _is_private(path := root / self._name / entry):
                    stored = path.read_bytes()
                    checksum, content = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
                    if hashlib.sha256(content).digest() == checksum:
                        return content
        return None

    def write(self, entry: str, content: bytes) -> None:
        """Keep it if that can be done. Processes that race each write a whole file."""
        with suppress(OSError):
            # After an upgrade under a running process, nobody knows which source it compiled.
            if _source_digest() == _IMPORTED_SOURCE and (folder := self.writable_folder()):
                with replacing(folder / entry, 0o644) as file:
                    file.write(hashlib.sha256(content).digest() + content)
                by_age = sorted(folder.parent.glob("kernels-" + "[0-9a-f]" * 16), key=_changed_at)
                for old in by_age[:-MOST_FOLDERS]:
                    shutil.rmtree(old, ignore_errors=True)

    def writable_folder(self) -> Path | None:
        for root in _roots():
            folder = root / self._name
            with suppress(OSError):
                for step in [*reversed(folder.parents), folder]:
                    step.mkdir(0o755, exist_ok=True)
                if _is_private(folder) and os.access(folder, os.W_OK):
                    return folder
        return None


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _changed_at(path: Path) -> float:
    return path.stat().st_mtime


def _roots() -> Iterator[Path]:
    """The folder that the user named, or else their cache folder; then a temporary one."""
    with suppress(OSError, RuntimeError):  # There may be no home folder.
        if named := os.environ.get("SCORING_CACHE"):
            yield Path(named).resolve()
        else:
            caches = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_CACHE_HOME")
            yield Path(caches or Path.home() / ".cache", "scoring-service").resolve()
    if os.name == "posix":
        with suppress(OSError):
            yield Path(tempfile.gettempdir()).resolve() / f"scoring-service-{os.geteuid()}"


def _is_private(path: Path) -> bool:
    """Whether nobody but this user and root can change it, or put another in its place."""
    if os.name != "posix":
        return True  # Windows keeps a user's own folders private, and has no such modes.
    for step in (path, *path.parents):
        status = step.lstat()
        # Anyone can add to a sticky folder such as /tmp, but not replace what is in it.
        is_sticky = step != path and status.st_mode & stat.S_ISVTX
        is_shared = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not is_sticky
        if status.st_uid not in (0, os.geteuid()) or is_shared or stat.S_ISLNK(status.st_mode):
            return False
    return True
