"""Packs the worker under a private name, so that it never clashes with a user's own `backends` or `lanewise`."""

import hashlib
import io
import re
import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

PRIVATE_NAME = "_lanewise_worker"

_INSTALLED = Path(__file__).parents[2]
_PACKAGES = ("lanewise", "backends")
_OWN_IMPORT = re.compile(rb"^([ \t]*from )(?=(?:lanewise|backends)[. ])", re.MULTILINE)


@dataclass(frozen=True)
class Archive:
    files: dict[str, bytes]
    digest: str

    def zipped(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as zipped:
            for name, data in self.files.items():
                zipped.writestr(name, data)
        return buffer.getvalue()


@cache
def worker_archive() -> Archive:
    files = {f"{PRIVATE_NAME}/__init__.py": b""}
    for package in _PACKAGES:
        for path in sorted((_INSTALLED / package).rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                data = path.read_bytes()
                if path.suffix == ".py":
                    data = _OWN_IMPORT.sub(rb"\1" + PRIVATE_NAME.encode() + b".", data)
                files[f"{PRIVATE_NAME}/{path.relative_to(_INSTALLED).as_posix()}"] = data
    digest = hashlib.sha256()
    for name, data in files.items():
        digest.update(f"{name}\0{len(data)}\0".encode() + data)
    return Archive(files, digest.hexdigest()[:20])
