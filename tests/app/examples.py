"""Small tables and networks that several tests use."""

from tests.app.service import table

AB = table("A,B a,x a,x a,y b,y b,y")
ABC = table("A,B,C a,x,u a,x,v a,y,u b,y,u b,y,v")
NUMBERED = table("N,Y 10,no 20,yes 30,no")
A_TO_B = {"edges": [["A", "B"]]}


def node(name, states, parents=None, rows=(), **more):
    """rows: for each configuration, the parents' states and then the probabilities."""
    parents = parents or []
    keyed = [
        {
            "given": dict(zip(parents, row[: len(parents)], strict=True)),
            "p": dict(zip(states, row[len(parents) :], strict=True)),
        }
        for row in rows
    ]
    cpd = {"family": "table", "parents": parents, "rows": keyed}
    return {"name": name, "states": states, "cpd": cpd, **more}


def network(*nodes):
    edges = [[parent, each["name"]] for each in nodes for parent in each["cpd"].get("parents", [])]
    return {"nodes": list(nodes), "edges": edges}


# From Koller and Friedman, Probabilistic Graphical Models.
STUDENT = network(
    node("D", ["easy", "hard"], rows=[(0.6, 0.4)]),
    node("I", ["low", "high"], rows=[(0.7, 0.3)]),
    node(
        "G",
        ["A", "B", "C"],
        ["I", "D"],
        [
            ("low", "easy", 0.3, 0.4, 0.3),
            ("high", "hard", 0.5, 0.3, 0.2),
            ("low", "hard", 0.05, 0.25, 0.7),
            ("high", "easy", 0.9, 0.08, 0.02),
        ],
    ),
    node("S", ["low", "high"], ["I"], [("low", 0.95, 0.05), ("high", 0.2, 0.8)]),
    node("L", ["weak", "strong"], ["G"], [("A", 0.1, 0.9), ("B", 0.4, 0.6), ("C", 0.99, 0.01)]),
)

# The two bags of Russell and Norvig, Artificial Intelligence: A Modern Approach.
_LOOKS = ["red,yes", "red,no", "green,yes", "green,no"]
_COUNTS = {"cherry": [273, 93, 104, 90], "lime": [79, 100, 94, 167]}
CANDY_COUNTS = [
    (f"{flavor},{looks}", count)
    for flavor, counts in _COUNTS.items()
    for looks, count in zip(_LOOKS, counts, strict=True)
]
CANDIES = "Flavor,Wrapper,Hole\n" + "".join(f"{row}\n" * count for row, count in CANDY_COUNTS)
_START = [("1", 0.6, 0.4), ("2", 0.4, 0.6)]
TWO_BAGS = network(
    node("Bag", ["1", "2"], rows=[(0.6, 0.4)], latent=True),
    node("Flavor", ["cherry", "lime"], ["Bag"], _START),
    node("Wrapper", ["red", "green"], ["Bag"], _START),
    node("Hole", ["yes", "no"], ["Bag"], _START),
)
ENDLESS = {"graph": TWO_BAGS, "tolerance": 0, "max_iterations": 1_000_000}
"""Fields of an `em` job on `CANDIES` that runs until it is stopped."""


def mixture(columns, classes=2, edges=()):
    hidden = {"name": "Class", "states": list(range(classes)), "latent": True}
    return {"nodes": [hidden], "edges": [*(["Class", name] for name in columns), *edges]}
