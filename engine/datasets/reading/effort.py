"""What reading a file takes in time, memory and storage, estimated from the sizes that it meets."""

from collections import defaultdict

from engine.cost import Cost, afford
from engine.errors import TooLarge
from engine.limits import MIB, Limits

_SECONDS_FOR_ANY_FILE = 10
_STORED_FOR_ANY_FILE = 256 * MIB
# A file's start may be unlike its rest, so less work than this predicts nothing.
_SECONDS_TO_PREDICT_FROM = 1
_MOST_WITH_STORING = 640 * MIB
_MEMORY_STEP = 8 * MIB
_ADVICE = "Upload fewer columns or shorter cells, or save the table as CSV, which needs the least."


class Effort:
    """Packing lets a few kilobytes stand for hours of work, which this refuses near its start.

    sent: the file's bytes as they were uploaded.
    """

    def __init__(self, limits: Limits, sent: float) -> None:
        self._sent = sent
        self._most_seconds = _SECONDS_FOR_ANY_FILE + limits.max_seconds_per_upload_mib * sent / MIB
        self._most_stored = _STORED_FOR_ANY_FILE + limits.max_stored_per_upload_byte * sent
        self._spent = self._spent_before_pass = 0.0
        self._pass_size = self._passed = self._stored = 0
        self._memory: dict[str, float] = defaultdict(float)
        self._for_storing = 0.0
        self._afforded = Cost()

    def begin_pass(self, size: int = 0) -> None:
        """size: of all that the pass will go through, or 0 if it may stop early."""
        self._spent_before_pass, self._pass_size, self._passed = self._spent, size, 0

    def spend(self, seconds: float, passed: int = 0) -> None:
        """Call it before the work. passed: how much further that takes the pass."""
        self._spent += seconds
        self._passed += passed
        in_pass = self._spent - self._spent_before_pass
        predicts = in_pass > _SECONDS_TO_PREDICT_FROM and 0 < self._passed < self._pass_size
        self.expect(in_pass * (self._pass_size / self._passed - 1) if predicts else 0)

    def spend_once(self, seconds: float) -> None:
        """On work that says nothing of the rest of the pass."""
        self._spent_before_pass += seconds
        self.spend(seconds)

    def expect(self, seconds: float) -> None:
        """Work that is known to lie ahead. It is still to be spent."""
        if (expected := self._spent + seconds) > self._most_seconds:
            raise TooLarge(
                "unpacks_too_far",
                f"The file's {self._sent:,.0f} bytes unpack to about {expected:,.0f} s of reading "
                f"or more, and a file of that size may take {self._most_seconds:,.0f} s. Upload "
                "the table as uncompressed CSV, or raise DAGFIT_MAX_SECONDS_PER_UPLOAD_MIB.",
                option="max_seconds_per_upload_mib",
            )
        self.announce(seconds)

    def announce(self, seconds: float) -> None:
        """Work that probably lies ahead, so that a long upload is known for one at its start."""
        if (expected := self._spent + seconds) > self._afforded.seconds:
            self._afford(Cost(expected, self._afforded.memory))

    def store(self, size: int) -> None:
        """Call it before so many more bytes are written."""
        self.spend(size * 2e-9)
        self._stored += size
        if self._stored > self._most_stored:
            raise TooLarge(
                "unpacks_too_far",
                f"The file's {self._sent:,.0f} bytes unpack to more than the "
                f"{self._most_stored:,.0f} that a file of that size may store. Upload the table "
                "as uncompressed CSV, or raise DAGFIT_MAX_STORED_PER_UPLOAD_BYTE.",
                option="max_stored_per_upload_byte",
            )

    def hold(self, memory: float) -> None:
        """More bytes that are needed from now to the end."""
        self.need(self._memory["held"] + memory, "held")

    def need(self, memory: float, purpose: str) -> None:
        """The most of each purpose counts, and the purposes add up."""
        if memory > self._memory[purpose]:
            self._memory[purpose] = memory
            self._reserve()

    def need_for_storing(self, memory: float) -> None:
        """An upper estimate, for cells that all differ, so it alone refuses no file by default."""
        self._for_storing = max(self._for_storing, memory)
        self._reserve()

    def _reserve(self) -> None:
        reading = sum(self._memory.values())
        total = max(min(reading + self._for_storing, _MOST_WITH_STORING), reading)
        if total > self._afforded.memory:
            self._afford(Cost(self._afforded.seconds, total + _MEMORY_STEP))

    def _afford(self, cost: Cost) -> None:
        self._afforded = cost
        afford(cost, _ADVICE)
