"""From the time column of a table to the steps of its series."""
