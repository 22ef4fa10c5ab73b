"""What the Gaussian families share: moments, least squares, priors and normal scores."""
