"""A model of a whole table: a hidden class above a graph of labels and linear Gaussian scores."""
