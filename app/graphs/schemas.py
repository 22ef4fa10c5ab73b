from datetime import datetime

from engine.formats.document import GraphDocument


class StoredGraph(GraphDocument):
    """The document as it was sent, with an entry in `nodes` for every node."""

    id: str
    created_at: datetime
