"""`evaluate` against another model: a champion and its challenger on the same rows."""

from engine.questions.challenge.question import evaluate_against
from engine.questions.challenge.scoring import Contender

__all__ = ["Contender", "evaluate_against"]
