"""Network file formats, and dagfit's own JSON and stored forms of a network.

Each format has a module in `dialects`, listed in `registry`. A reader turns text into a `draft`,
which `assembly` validates and turns into a network. A writer gets the network from
`writing.outgoing`, with its names already valid in the format.
"""
