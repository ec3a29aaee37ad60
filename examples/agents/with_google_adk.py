import sys

import shop
import tracing
from google.adk import Agent, Runner
from google.adk.sessions import InMemorySessionService
from google.genai.types import UserContent

tracing.start()
agent = Agent(
    name="shop",
    model="gemini-2.5-flash",
    tools=[shop.count_stock, shop.reserve],
    on_tool_error_callback=lambda tool, args, tool_context, error: {"error": str(error)},
)
runner = Runner(
    agent=agent, app_name="shop", session_service=InMemorySessionService(), auto_create_session=True
)

session_id, *questions = sys.argv[1:]
for question in questions:
    *_, last = runner.run(
        user_id="customer-7", session_id=session_id, new_message=UserContent(question)
    )
    print(last.content.parts[0].text)
