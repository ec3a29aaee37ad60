import json
import sys

import shop
import tracing
from openai import OpenAI
from opentelemetry import trace
from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor

tracing.start()
OpenAIInstrumentor().instrument()
client, messages = OpenAI(), []


def answer(question):
    messages.append({"role": "user", "content": question})
    while True:
        reply = client.chat.completions.create(
            model="gpt-4.1-mini", messages=messages, tools=shop.SCHEMAS
        ).choices[0]
        messages.append(reply.message.to_dict())
        if not reply.message.tool_calls:
            return reply.message.content
        for call in reply.message.tool_calls:
            tool = shop.TOOLS[call.function.name]
            try:
                output = tool(**json.loads(call.function.arguments))
            except ValueError as error:
                output = f"Error: {error}"  # This opening marks the call as failed.
            messages.append({"role": "tool", "tool_call_id": call.id, "content": str(output)})


session_id, *questions = sys.argv[1:]
for question in questions:
    about = {"session.id": session_id, "plan": "pro"}
    with trace.get_tracer("shop").start_as_current_span("turn", attributes=about):
        print(answer(question))
