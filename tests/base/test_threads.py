import os
import sys
import threading
from contextlib import ExitStack, contextmanager

import pytest

from kinecho.base.threads import HelperThread, helpers_on_this_core

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has these policies.")


@contextmanager
def waiting(kind):
    done = threading.Event()
    thread = kind(target=done.wait)
    thread.start()
    try:
        yield thread
    finally:
        done.set()
        thread.join()


def scheduling(thread):
    return os.sched_getaffinity(thread.native_id), os.sched_getscheduler(thread.native_id)


def test_helpers_share_the_loops_core_and_all_is_put_back_after_an_error():
    loop = threading.current_thread()
    with waiting(HelperThread) as helper, waiting(threading.Thread) as other:
        before = scheduling(loop)
        with pytest.raises(KeyError), helpers_on_this_core():
            cores, policy = scheduling(loop)
            assert len(cores) == 1 and cores <= before[0] and policy == os.SCHED_OTHER
            assert scheduling(helper) == (cores, os.SCHED_BATCH)
            assert scheduling(other) == before
            raise KeyError
        assert scheduling(loop) == scheduling(helper) == before


def test_a_second_loop_leaves_the_first_ones_helpers_where_they_are():
    with waiting(HelperThread) as helper:
        before = scheduling(helper)
        with helpers_on_this_core():
            placed = scheduling(helper)
            with helpers_on_this_core():
                pass
            assert scheduling(helper) == placed
        assert scheduling(helper) == before


def test_a_helper_may_end_meanwhile_and_a_refusal_is_no_error(monkeypatch):
    before = scheduling(threading.current_thread())
    with ExitStack() as stack, waiting(HelperThread):
        stack.enter_context(helpers_on_this_core())

    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "sched_setscheduler", refuse)
    with helpers_on_this_core():
        assert scheduling(threading.current_thread()) == before
