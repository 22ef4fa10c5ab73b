"""From a dataset and a specification's options to the variables and the rows of a fit."""
