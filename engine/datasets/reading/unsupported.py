"""Files that are not read, refused by name so that none is taken for delimited text."""

import re

from engine.datasets.reading.input_file import InputFile
from engine.errors import InvalidInput, quoted

_TEXT_START = rb"(?:\xef\xbb\xbf)?\s*+"
_ADDRESS = rb"(?i)\s*+(?:[a-z0-9]++://\S++|[^\s,;]+\.(?:csv|tsv|xlsx|parquet|arff|jsonl?|gz))\s*+"
_LONGEST_ADDRESS = 4096

# By the name that each would have as a format: its first bytes, and what users call it.
_SIGNATURES = {
    "ods": (rb"(?s)PK\x03\x04.{26}mimetypeapplication/vnd.oasis", "an OpenDocument file (ods)"),
    "zip": (rb"PK\x03\x04|PK\x05\x06", "a zip archive"),
    "xls": (
        rb"\xd0\xcf\x11\xe0",
        "an Excel workbook (xls, or with a password) or another Office file",
    ),
    "arrow": (rb"ARROW1\0|FEA1\0", "an Arrow or Feather file"),
    "sqlite": (rb"SQLite format 3\0", "an SQLite database"),
    "hdf5": (rb"\x89HDF", "an HDF5 file"),
    "npy": (rb"\x93NUMPY", "a NumPy array"),
    "pickle": (rb"\x80[\x02-\x05]", "a Python pickle"),
    "rds": (rb"RD[AX][23]\n|X\n\0\0\0", "an R data file"),
    "sav": (rb"\$FL[23]@", "an SPSS file"),
    "pdf": (rb"%PDF-", "a PDF document"),
    "image": (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "an image"),
    "gzip": (rb"\x1f\x8b", "gzip inside gzip"),
    "bzip2": (rb"BZh[1-9]1AY&SY", "compressed with bzip2"),
    "xz": (rb"\xfd7zXZ", "compressed with xz"),
    "zstd": (rb"\x28\xb5\x2f\xfd", "compressed with Zstandard"),
    "7z": (rb"7z\xbc\xaf", "a 7-Zip archive"),
    "tar": (rb"(?s).{257}ustar[\0 ]", "a tar archive"),
    "xml": (_TEXT_START + rb"(?i:<\?xml|<!doctype|<html|<table)", "an HTML or XML document"),
    "markdown": (_TEXT_START + rb"```", "wrapped in a Markdown code fence (```)"),
    "jsonc": (_TEXT_START + rb'(?:(?://|#)[^\r\n]*+\s*+)++\[?\s*+\{\s*+"', "JSON with comments"),
    "lfs": (rb"version https://git-lfs", "a Git LFS pointer, whose content `git lfs pull` fetches"),
    "bif": (_TEXT_START + rb"network\s[^\n,;{]*+\s*+\{", "a network (BIF), not a table"),
}


def refuse(source: InputFile) -> None:
    for signature, description in _SIGNATURES.values():
        if re.match(signature, source.head):
            raise unsupported_format(description)
    if len(source.head) < _LONGEST_ADDRESS and re.fullmatch(_ADDRESS, source.head):
        raise not_the_table(
            f"only the address {quoted(source.head.decode(errors='replace').strip())}"
        )


def unsupported_format(description: str) -> InvalidInput:
    return InvalidInput(
        "unsupported_format",
        f"The file is {description}. Save the table as CSV, xlsx, Parquet, ARFF or JSON, plain or "
        "gzipped, and upload that.",
    )


def not_the_table(content: str, advice: str = "") -> InvalidInput:
    return InvalidInput(
        "not_a_table",
        f"The upload holds {content}. Nothing is fetched or unwrapped: send the table's own bytes, "
        f"as curl does with --data-binary @file.csv. {advice}".strip(),
    )
