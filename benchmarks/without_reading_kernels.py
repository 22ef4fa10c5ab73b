"""The `dagfit` command, with Arrow left to parse and code every table.

It is a file because uploads are read in child processes, which import the main file again.
"""

from engine.datasets import ingest
from engine.datasets.reading import input_file

ingest._KERNEL_BYTES = input_file._KERNEL_BYTES = 2**63

if __name__ == "__main__":
    from app.cli import cli

    cli()
