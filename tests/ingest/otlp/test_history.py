from ...support.spans import agent, chat, says, turn, user
from .reading import payloads, session, talk


def test_a_user_who_says_yes_twice_said_it_twice():
    first, reply = [user("yes")], says("Sure?")
    for second in (first, [*first, reply, user("yes")]):  # Without the history, and with it.
        found = session(chat(0, 1, None, first, reply), chat(2, 3, None, second, says("Done.")))
        assert talk(found) == ["yes", "Sure?", "yes", "Done."]


def test_a_retried_request_says_nothing_new():
    root = agent("clerk", 0, 9)
    tries = chat(1, 2, root, [user("Hi")], error="busy"), chat(3, 4, root, [user("Hi")], says("Yo"))
    found = session(root, *tries)
    assert [len(it["messages"]) for it in payloads(found, "model_request")] == [1, 0]
    assert [it.get("error") for it in payloads(found, "model_response")] == ["busy", None]


def test_new_instructions_are_told_although_the_history_goes_on():
    def system(text):
        return {"role": "system", "content": text}

    sent = [user("Hi"), says("Yo"), user("Bye")]
    rules = [[system("Be kind.")], [system("Be kind."), system("Be brief.")]]
    found = session(chat(0, 1, None, rules[0] + sent[:1]), chat(2, 3, None, rules[1] + sent))
    told = [(it["system"], len(it["messages"])) for it in payloads(found, "model_request")]
    assert told == [("Be kind.", 1), ("Be kind.\nBe brief.", 1)]


def test_a_shortened_history_repeats_nothing():
    assert talk(session(*turn("s", calls=6))) == ["Count the stock.", "Done."]
