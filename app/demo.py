"""A first model to ask: Koller and Friedman's student network, sampled and fitted as a job."""

import io
import threading

import numpy as np
from pyarrow import csv
from sqlalchemy import select

from app.datasets import service as datasets
from app.db.store import Store
from app.db.tables import LIVE_STATES, JobRow
from app.jobs import service as jobs
from app.jobs.queue import Queue
from app.jobs.schemas import JOB_REQUEST
from app.models import service as models
from engine.cpd.table import Table
from engine.data.decoding import decoded_table
from engine.datasets.schemas import UploadOptions
from engine.formats.document import network_document
from engine.inference.sampling import sample
from engine.network import Network
from engine.variables import Variable

MODEL = "student"
_ROWS = 5000


def student() -> Network:
    difficulty = Variable("Difficulty", ("easy", "hard"))
    intelligence, sat = (Variable(name, ("low", "high")) for name in ("Intelligence", "SAT"))
    grade, letter = Variable("Grade", ("A", "B", "C")), Variable("Letter", ("weak", "strong"))
    grades = [[0.3, 0.4, 0.3], [0.05, 0.25, 0.7], [0.9, 0.08, 0.02], [0.5, 0.3, 0.2]]
    return Network.of(
        [
            Table(difficulty, (), np.array([[0.6, 0.4]])),
            Table(intelligence, (), np.array([[0.7, 0.3]])),
            Table(grade, (intelligence, difficulty), np.array(grades)),
            Table(sat, (intelligence,), np.array([[0.95, 0.05], [0.2, 0.8]])),
            Table(letter, (grade,), np.array([[0.1, 0.9], [0.4, 0.6], [0.99, 0.01]])),
        ]
    )


def fit_demo(store: Store, queue: Queue, stopping: threading.Event) -> None:
    """Returns when the model is there, or when its job is queued if this process runs none.

    A model of that name is left as it is, and a job for it that has not ended is not repeated.
    """
    with store.database.reading() as session:
        live = select(JobRow.id).where(JobRow.model == MODEL, JobRow.state.in_(LIVE_STATES))
        job = session.scalar(live.limit(1))
        if models.latest(session, MODEL):
            return
    job = job or _submit(store, queue)
    while store.settings.worker and jobs.get(store, job).state in LIVE_STATES:
        if stopping.wait(0.02):
            return


def _submit(store: Store, queue: Queue) -> str:
    network, file = student(), io.BytesIO()
    csv.write_csv(decoded_table(sample(network, _ROWS, np.random.default_rng(0))), file)
    file.seek(0)
    dataset = datasets.create(store, file, UploadOptions(name=MODEL))
    graph = network_document(network, cpds=False)
    request = {"model": MODEL, "dataset": dataset.id, "method": "bayesian", "graph": graph}
    return jobs.submit(store, queue, JOB_REQUEST.validate_python(request)).id
