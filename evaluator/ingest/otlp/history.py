"""Each request repeats the history. This finds what is new in it, and reads no more than that."""

from typing import Any

from ...trace.messages import Turn
from .model_spans import Messages


class History:
    """One conversation: the session's own, or a sub-agent's."""

    def __init__(self) -> None:
        # The opening is the messages that gave the head, and the one that ended it.
        self._head: list[Turn] = []
        self._opening: list[Any] = []
        self._length = 0
        self._last: Any = None
        self._said: list[str] = []
        self._speaker: object = None
        self._has_reply = self._is_answered = False

    def start_turn(self) -> None:
        self._said = []

    def replied(self, reply: Turn | None) -> None:
        self._has_reply = True
        self._is_answered = bool(reply and reply.text and not reply.calls)

    def news(self, prompt: Messages, instructions: str, agent: str) -> list[Turn]:
        """The system's turns at the head of a request, and then the turns that are new."""
        head, body = self._split(prompt)
        known = self._length
        speaker = agent, instructions, [turn.text for turn in head]
        if not known:
            news = _read(prompt, body)
        elif known < len(body) and body[known - 1] == self._last:
            news = _read(prompt, body[known:])
            if self._has_reply:
                others = (at for at, turn in enumerate(news) if turn.role != "assistant")
                news = news[next(others, len(news)) :]
        else:
            news = _since_the_last_reply(prompt, body)
            # The same words are a retry, or a second agent's view, unless they had their answer.
            if _words(news) == self._said and not (self._is_answered and speaker == self._speaker):
                news = [turn for turn in news if turn.answers]
        if body:
            self._length, self._last = len(body), body[-1]
        self._said = _words(news) or self._said
        self._speaker, self._has_reply, self._is_answered = speaker, False, False
        return head + news

    def _split(self, prompt: Messages) -> tuple[list[Turn], list[Any]]:
        """The system's turns at the head of a request, and the messages after them."""
        messages = prompt.spelled
        if not self._opening or messages[: len(self._opening)] != self._opening:
            self._head, self._opening = [], []
            for count, turns in enumerate(map(prompt.read, messages), 1):
                if any(turn.role != "system" for turn in turns):
                    self._opening = messages[:count]
                    break
                self._head += turns
        return self._head, messages[len(self._opening) - 1 :] if self._opening else []


def _read(prompt: Messages, messages: list[Any]) -> list[Turn]:
    return [turn for message in messages for turn in prompt.read(message)]


def _since_the_last_reply(prompt: Messages, messages: list[Any]) -> list[Turn]:
    news: list[Turn] = []
    for message in reversed(messages):
        for turn in reversed(prompt.read(message)):
            if turn.role == "assistant":
                return news[::-1]
            news.append(turn)
    return news[::-1]


def _words(turns: list[Turn]) -> list[str]:
    return [turn.text for turn in turns if turn.role == "user" and turn.text]
