import sys

import shop
import tracing
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from openinference.instrumentation.langchain import LangChainInstrumentor

tracing.start()
LangChainInstrumentor().instrument()
tools = [shop.count_stock, shop.reserve]
model = ChatOpenAI(model="gpt-4.1-mini").bind_tools(tools)
graph = StateGraph(MessagesState)
graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
graph.add_node("tools", ToolNode(tools, handle_tool_errors=True))
graph.add_edge(START, "model").add_conditional_edges("model", tools_condition)
agent = graph.add_edge("tools", "model").compile(InMemorySaver(), name="shop")

session_id, *questions = sys.argv[1:]
config = {"configurable": {"thread_id": session_id}, "metadata": {"plan": "pro"}}
for question in questions:
    state = agent.invoke({"messages": [question]}, config)
    print(state["messages"][-1].content)
