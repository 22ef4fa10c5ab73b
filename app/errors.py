"""Failures that have an HTTP status of their own. `engine.errors.InvalidInput` is a 422."""


class Problem(Exception):
    status = 400

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class NotFound(Problem):
    status = 404


class Conflict(Problem):
    status = 409


class TooLarge(Problem):
    status = 413


class Unavailable(Problem):
    status = 503
