"""How the watches wake a loop."""

import threading
from collections import deque
from enum import Enum, auto


class News(Enum):
    PODS = auto()
    OTHER = auto()


class Inbox:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._news: set[News] = set()
        self._version: str | None = None
        self._echoes: deque[str] = deque(maxlen=32)

    def put(self, news: News) -> None:
        with self._changed:
            self._news.add(news)
            self._changed.notify()

    def put_version(self, version: str) -> None:
        """The cutover itself has changed. A later version supersedes an earlier one."""
        with self._changed:
            self._version = version
            self._changed.notify()

    def expect_echo(self, version: str) -> None:
        """The loop wrote this version itself, so its event is no news."""
        with self._changed:
            self._echoes.append(version)

    def wait(self, seconds: float) -> set[News]:
        """Empty if the time ran out first."""
        with self._changed:
            self._changed.wait_for(self._has_news, seconds)
            news, self._news = self._news, set()
            return news

    def _has_news(self) -> bool:
        version, self._version = self._version, None
        if version and version not in self._echoes:
            self._news.add(News.OTHER)
        return bool(self._news)
