"""The limits on what the engine takes on. The service's settings have the same names."""

from dataclasses import dataclass

MIB = 2**20


@dataclass(frozen=True)
class Limits:
    """The greatest sizes of files, tables, requests and plans."""

    max_upload_bytes: int = 4096 * MIB
    max_json_bytes: int = 256 * MIB
    max_json_depth: int = 64
    max_row_length: int = 16 * MIB
    max_stored_per_upload_byte: int = 1000
    max_seconds_per_upload_mib: int = 10
    max_columns: int = 20_000
    max_states: int = 10_000
    max_request_rows: int = 1_000_000
    max_table_cells: int = 1_000_000
    max_inference_bytes: int = 512 * MIB
