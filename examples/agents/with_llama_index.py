import asyncio
import sys

import shop
import tracing
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.memory import Memory
from llama_index.llms.openai import OpenAI
from openinference.instrumentation import using_attributes
from openinference.instrumentation.llama_index import LlamaIndexInstrumentor

tracing.start()
LlamaIndexInstrumentor().instrument()
tools = [shop.count_stock, shop.reserve]
agent = FunctionAgent(name="shop", llm=OpenAI("gpt-4.1-mini"), tools=tools, streaming=False)


async def chat(session_id, *questions):
    memory = Memory.from_defaults(session_id)
    with using_attributes(session_id=session_id, metadata={"plan": "pro"}):
        for question in questions:
            print(await agent.run(question, memory=memory))


asyncio.run(chat(*sys.argv[1:]))
