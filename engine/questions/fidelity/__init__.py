"""How faithful a model's samples are to real rows."""
