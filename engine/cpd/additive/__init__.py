"""The additive family: a sum of one curve for each parent, and of a few surfaces over pairs."""
