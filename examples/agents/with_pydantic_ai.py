import sys

import shop
import tracing
from pydantic_ai import Agent, ModelRetry

tracing.start()
Agent.instrument_all()
agent = Agent(
    "openai:gpt-4.1-mini", name="shop", tools=[shop.count_stock], metadata={"plan": "pro"}
)


@agent.tool_plain
def reserve(product: str, quantity: int) -> str:
    try:
        return shop.reserve(product, quantity)
    except ValueError as error:
        raise ModelRetry(str(error)) from error


session_id, *questions = sys.argv[1:]
history = []
for question in questions:
    result = agent.run_sync(question, message_history=history, conversation_id=session_id)
    history = result.all_messages()
    print(result.output)
