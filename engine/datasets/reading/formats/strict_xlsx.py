"""Workbooks in Strict Open XML. They differ from the usual ones in their namespaces."""

import re
import shutil
import zipfile
from tempfile import SpooledTemporaryFile
from typing import IO

_STRICT = re.compile(rb"""(=\s*["'])http://purl\.oclc\.org/ooxml/(\w+)/""")
_USUAL = rb"\1http://schemas.openxmlformats.org/\2/2006/"
_HEAD_BYTES = 2**20
_BYTES_IN_MEMORY = 2**26


def is_strict(archive: zipfile.ZipFile) -> bool:
    if "_rels/.rels" not in archive.namelist():
        return False
    with archive.open("_rels/.rels") as links:
        return bool(_STRICT.search(links.read(_HEAD_BYTES)))


def as_transitional(archive: zipfile.ZipFile) -> IO[bytes]:
    """A copy that openpyxl can read. A part declares its namespaces at its start."""
    content = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115 (The sheet streams from it.)
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
        for name in dict.fromkeys(archive.namelist()):
            with archive.open(name) as old, copy.open(name, "w", force_zip64=True) as new:
                new.write(_STRICT.sub(_USUAL, old.read(_HEAD_BYTES)))
                shutil.copyfileobj(old, new)
    return content
