"""One file for each kind of job: its request, and how that becomes a task for the engine."""
