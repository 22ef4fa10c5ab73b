"""Effects and counterfactuals from the parameters of a model."""
