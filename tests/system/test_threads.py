import threading

import pytest

from jaxfix.system import process, threads


def test_a_memo_works_once_for_all_threads_and_keeps_a_failure():
    asked = []
    memo = threads.Memo(lambda key: asked.append(key) or 1 / key)
    assert process.in_parallel(memo, [2] * 20) == [0.5] * 20
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            memo(0)
    assert asked == [2, 0]


def test_a_stopped_job_is_not_heard():
    workers, said, spoke = threads.Workers(1), [], threading.Event()
    workers.add(lambda: 1 / 0)  # the thread outlives it
    workers.add(lambda: (threads.in_foreground(lambda: said.append("late")), spoke.set()))
    assert spoke.wait(60)
    workers.stop()
    threads.Memo(str)(1)
    assert not said
