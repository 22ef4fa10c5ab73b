"""The posterior over the parameters of CPDs whose statistics are not counts of observed cells."""
