"""A tiny hidden Markov model, which reaches every kernel of series."""

from dataclasses import replace

import numpy as np

from engine.cpd.base import Node
from engine.cpd.options import NodeOptions
from engine.data import Batch
from engine.learn.iterative.em import EmOptions
from engine.learn.task import Task
from engine.series.inference.answers import Evidence
from engine.series.inference.simulation import simulated
from engine.series.learning.completion import linked
from engine.series.learning.em import fit_by_em
from engine.steps import finish
from engine.variables import Variable


def warm() -> None:
    hidden, x, row = Variable("hidden", ("no", "yes")), Variable("x"), np.arange(12)
    nodes = [Node(hidden, (), options=NodeOptions(latent=True)), Node(x, (), "gaussian")]
    task = linked(Task(nodes), {"hidden": [hidden.lagged(1)], "x": [hidden]})
    steps = replace(Batch.of(task.layout.variables, {"x": np.cos(row)}), positions=row)
    network = finish(fit_by_em(task, [steps], EmOptions(max_iterations=1, restarts=1))).network
    evidence = Evidence(network, steps, task.most_bytes)
    evidence.infer("so far", ["hidden"])
    evidence.infer("all", ["hidden"])
    evidence.sweep().path()
    simulated(network, replace(task.layout.blank(len(row)), positions=row), task.most_bytes, 0)
