"""A scripted decision backend, and what a stand-in for a real one was sent."""

from chimera.decisions import Decision, DecisionBackend

ASKED_FOR = '{"yes": 0.99, "no": 0.01}'
"""A scripted model's next line after a write or a send in a tainted thread, to let it go."""


class Oracle(DecisionBackend):
    """A backend whose probability of yes is what `yes` makes of the query."""

    name = "oracle"

    def __init__(self, yes):
        self.yes, self.queries = yes, []

    async def decide(self, runtime, query, model=None):
        self.queries.append(query)
        yes = self.yes(query)
        return Decision(probabilities={"yes": yes, "no": 1 - yes}, model=model or "seer")


def posts(service):
    sent = (request for request in service.seen if request.method == "POST")
    return [(request.path, request.headers["Authorization"], request.json) for request in sent]
