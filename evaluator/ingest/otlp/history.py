"""Each request repeats the history. This finds what is new in it, and reads no more than that."""

from typing import Any

from ...trace.messages import Turn, read_message


class History:
    """One conversation: the session's own, or a sub-agent's."""

    def __init__(self) -> None:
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

    def news(self, messages: list[Any], instructions: str, agent: str) -> list[Turn]:
        """The system's turns at the head of a request, and then the turns that are new."""
        head: list[Turn] = []
        start = 0
        while start < len(messages):
            turns = read_message(messages[start], "user")
            if any(turn.role != "system" for turn in turns):
                break
            head += turns
            start += 1
        body, known = messages[start:], self._length
        speaker = agent, instructions, [turn.text for turn in head]
        if not known:
            news = _read(body)
        elif known < len(body) and body[known - 1] == self._last:
            news = _read(body[known:])
            if self._has_reply:
                others = (at for at, turn in enumerate(news) if turn.role != "assistant")
                news = news[next(others, len(news)) :]
        else:
            news = _since_the_last_reply(body)
            # The same words are a retry, or a second agent's view, unless they had their answer.
            if _words(news) == self._said and not (self._is_answered and speaker == self._speaker):
                news = [turn for turn in news if turn.answers]
        if body:
            self._length, self._last = len(body), body[-1]
        self._said = _words(news) or self._said
        self._speaker, self._has_reply, self._is_answered = speaker, False, False
        return head + news


def _read(messages: list[Any]) -> list[Turn]:
    return [turn for message in messages for turn in read_message(message, "user")]


def _since_the_last_reply(messages: list[Any]) -> list[Turn]:
    news: list[Turn] = []
    for message in reversed(messages):
        for turn in reversed(read_message(message, "user")):
            if turn.role == "assistant":
                return news[::-1]
            news.append(turn)
    return news[::-1]


def _words(turns: list[Turn]) -> list[str]:
    return [turn.text for turn in turns if turn.role == "user" and turn.text]
