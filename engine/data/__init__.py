"""Coded rows, and the encoder that turns labels and numbers into them."""

from engine.data.batch import MISSING, Batch, Layout, Mapped, Source, concatenate, in_bins

__all__ = ["MISSING", "Batch", "Layout", "Mapped", "Source", "concatenate", "in_bins"]
