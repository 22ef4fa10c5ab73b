"""The limits on a table whose size is learned only as its text is read."""

from engine.cost import Cost, afford
from engine.errors import TooLarge

FEWER_ROWS = "Upload the rows as a dataset, or send them in several requests."


class Growth:
    """size: of the text. Ordinary rows take less than that. Others ask for more as they need it."""

    def __init__(self, size: int, seconds_for_a_byte: float, most_rows: int) -> None:
        self._seconds, self.reserved, self._most_rows = seconds_for_a_byte * size, size, most_rows
        afford(Cost(self._seconds, size), FEWER_ROWS)

    def require_few(self, rows: int) -> None:
        """rows: so far, when more are to come."""
        if rows > self._most_rows:
            raise too_many_rows(f"over {rows:,}", self._most_rows)

    def hold(self, held_bytes: int) -> None:
        if held_bytes > self.reserved:
            self.reserved = held_bytes * 5 // 4
            afford(Cost(self._seconds, self.reserved), FEWER_ROWS)


def too_many_rows(count: str, most: int) -> TooLarge:
    message = f"There are {count} rows; the limit here is {most:,} (max_request_rows). "
    return TooLarge(
        "too_many_rows", message + "Upload them as a dataset.", option="max_request_rows"
    )
