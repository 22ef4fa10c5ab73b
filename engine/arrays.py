"""Names for the array types that the engine passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.int16]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
CodedColumn = NDArray[Any]
"""One variable's cells: `Codes` if it is discrete, `Floats` if it is continuous."""
