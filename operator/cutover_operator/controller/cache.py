"""The controller's one memory of earlier reads. The cutovers of a namespace share it."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import NamedTuple, TypeVar, cast

T = TypeVar("T")
FOR_EVER = math.inf


class _Entry(NamedTuple):
    question: Hashable
    began: float
    answer: object


class Cache:
    def __init__(self) -> None:
        self._entries: dict[Hashable, _Entry] = {}
        self._locks: defaultdict[Hashable, threading.Lock] = defaultdict(threading.Lock)

    def recall(
        self,
        topic: Hashable,
        read: Callable[[], T],
        seconds: float | Callable[[T], float],
        question: Hashable = None,
    ) -> T:
        """An answer to this question, from a read that began at most `seconds` before this call.

        `seconds` may depend on the answer, so that a good one is kept and a bad one asked again.
        """
        asked = time.monotonic()
        with self._locks[topic]:
            if (entry := self._entries.get(topic)) and entry.question == question:
                answer = cast(T, entry.answer)
                if asked - entry.began <= (seconds(answer) if callable(seconds) else seconds):
                    return answer
            began, answer = time.monotonic(), read()
            self._entries[topic] = _Entry(question, began, answer)
            return answer
