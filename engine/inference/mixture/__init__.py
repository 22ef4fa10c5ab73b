"""Inference in a network whose columns all depend on one hidden class."""
