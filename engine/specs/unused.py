"""The warning that part of a request was accepted and changes nothing."""

from engine.errors import Notice


def unused_option(option: str, when: str, column: str | None = None) -> Notice:
    """when: ends the sentence, as "without `weights`" does. column: one that the option names."""
    message = f"`{option}` has no effect {when}."
    return Notice("option_unused", message, option=option, column=column)
