import sys

import shop
import tracing
from agents import Agent, Runner, SQLiteSession, function_tool
from openinference.instrumentation import using_attributes
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

tracing.start()
OpenAIAgentsInstrumentor().instrument()  # Takes the place of the SDK's export to OpenAI.
tools = [function_tool(shop.count_stock), function_tool(shop.reserve)]
agent = Agent("shop", model="gpt-4.1-mini", tools=tools)

session_id, *questions = sys.argv[1:]
history = SQLiteSession(session_id)
with using_attributes(session_id=session_id, metadata={"plan": "pro"}):
    for question in questions:
        print(Runner.run_sync(agent, question, session=history).final_output)
