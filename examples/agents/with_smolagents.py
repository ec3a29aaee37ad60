import sys

import shop
import tracing
from openinference.instrumentation import using_attributes
from openinference.instrumentation.smolagents import SmolagentsInstrumentor
from smolagents import LogLevel, OpenAIModel, ToolCallingAgent, tool

tracing.start()
SmolagentsInstrumentor().instrument()
tools = [tool(shop.count_stock), tool(shop.reserve)]
model = OpenAIModel("gpt-4.1-mini")
agent = ToolCallingAgent(tools, model, name="shop", verbosity_level=LogLevel.OFF)

session_id, *questions = sys.argv[1:]
with using_attributes(session_id=session_id, metadata={"plan": "pro"}):
    for question in questions:
        print(agent.run(question, reset=False))
