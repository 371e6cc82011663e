"""Stand-ins for the processes that make episodes."""

import os
from threading import Lock

from kinecho.batch.making import workshop


class Scribbler:
    """A maker that writes each word of its order to a file."""

    def __init__(self, rig):
        assert rig.tips

    def make(self, order, folder):
        if order == "crash":
            os._exit(1)
        if order == "raise":
            raise RuntimeError("on purpose")
        paths = [folder / word for word in order.split()]
        for path in paths:
            path.write_text(path.name)
        return workshop.Made(paths, {"words": len(paths)})


def make_in_this_process(monkeypatch):
    """Start no workers, which is quicker. Return a list that gains each order as it is made."""
    orders = []
    lock = Lock()

    class Here:
        def __init__(self, work, say):
            self._work = work

        def call(self, order):
            with lock:
                orders.append(order)
                return self._work(order)

        def close(self):
            with lock:
                pass

    monkeypatch.setattr(workshop, "Child", Here)
    return orders
