"""How sure a fit can be of its parameters when cells were missing or hidden."""
