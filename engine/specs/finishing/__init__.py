"""What follows a learner: intervals, the reference for drift, the report, and a last check."""
