"""A client for dagfit, the service that learns Bayesian networks."""

from dagfit_client.client import Client
from dagfit_client.datasets import Dataset
from dagfit_client.errors import (
    ApiError,
    Conflict,
    ConnectionFailed,
    DagfitError,
    DagfitWarning,
    InvalidRequest,
    JobFailed,
    NotFound,
    TooLarge,
)
from dagfit_client.jobs import Job
from dagfit_client.progress import Progress
from dagfit_client.versions import Version

__all__ = [
    "ApiError",
    "Client",
    "Conflict",
    "ConnectionFailed",
    "DagfitError",
    "DagfitWarning",
    "Dataset",
    "InvalidRequest",
    "Job",
    "JobFailed",
    "NotFound",
    "Progress",
    "TooLarge",
    "Version",
]
