"""A request's JSON body as plain values."""

from typing import Any, BinaryIO

from app.settings import Settings
from engine import json_text


def document_of(file: BinaryIO, settings: Settings) -> Any:
    """file: it is not empty, and stays open until the request is answered."""
    return json_text.loads(file.read(), settings.max_json_depth)
