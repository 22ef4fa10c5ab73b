"""The routes whose requests may be answered by a request process."""

from app.datasets.routes import routes as datasets
from app.datasets.samples import routes as sample_tables
from app.graphs.routes import routes as graphs
from app.jobs.routes import routes as jobs
from app.jobs.submitted import routes as job_requests
from app.models.edits import routes as edits
from app.models.routes import routes as models
from app.oip.routes import routes as inference_protocol
from app.queries.drift import routes as drift
from app.queries.routes import routes as questions

BUDGETED_ROUTES = (
    datasets,
    sample_tables,
    graphs,
    jobs,
    job_requests,
    models,
    edits,
    questions,
    drift,
    inference_protocol,
)
