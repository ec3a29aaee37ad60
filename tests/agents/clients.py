"""Plain loops on instrumented clients: python -m tests.agents.clients NAME SESSION QUESTION..."""

import json
import sys

from opentelemetry import trace

from examples.agents import shop, tracing

MODEL = "gpt-4.1-mini"


def attempt(name, arguments):
    """The tool's output, and whether it failed."""
    try:
        return str(shop.TOOLS[name](**arguments)), False
    except ValueError as error:
        return str(error), True


def marked(function):
    """OpenAI's APIs have no flag, so a failure shows only in the text."""
    output, failed = attempt(function.name, json.loads(function.arguments))
    return f"Error: {output}" if failed else output


# Each of these adds one reply and its results to the history, and returns the answer if it is one.


def chat_step(create, history):
    reply = create(model=MODEL, messages=history, tools=shop.SCHEMAS).choices[0].message
    history.append(reply.model_dump(exclude_none=True))
    for call in reply.tool_calls or ():
        history.append({"role": "tool", "tool_call_id": call.id, "content": marked(call.function)})
    return reply.content


def responses_step(create, history):
    reply = create(model=MODEL, input=history)
    history += reply.output
    for call in (it for it in reply.output if it.type == "function_call"):
        result = {"call_id": call.call_id, "output": marked(call)}
        history.append({"type": "function_call_output", **result})
    return reply.output_text


def anthropic_step(create, history):
    content = create(model="claude", max_tokens=99, messages=history).content
    history.append({"role": "assistant", "content": content})
    if content[0].type == "text":
        return content[0].text
    history.append({"role": "user", "content": (results := [])})
    for call in content:
        output, failed = attempt(call.name, call.input)
        result = {"tool_use_id": call.id, "content": output, "is_error": failed}
        results.append({"type": "tool_result", **result})


def bedrock_step(converse, history):
    if isinstance(question := history[-1]["content"], str):
        history[-1]["content"] = [{"text": question}]
    history.append(reply := converse(modelId="claude", messages=history)["output"]["message"])
    if text := reply["content"][0].get("text"):
        return text
    history.append({"role": "user", "content": (results := [])})
    for call in (part["toolUse"] for part in reply["content"]):
        output, failed = attempt(call["name"], call["input"])
        result = {"toolUseId": call["toolUseId"], "content": [{"text": output}]}
        results.append({"toolResult": result | {"status": "error" if failed else "success"}})


def openinference_anthropic():
    from anthropic import Anthropic
    from openinference.instrumentation.anthropic import AnthropicInstrumentor

    AnthropicInstrumentor().instrument()
    return anthropic_step, Anthropic().messages.create


def openinference_bedrock():
    import boto3
    from openinference.instrumentation.bedrock import BedrockInstrumentor

    BedrockInstrumentor().instrument()
    return bedrock_step, boto3.client("bedrock-runtime").converse


def openllmetry_responses():
    from openai import OpenAI
    from opentelemetry.instrumentation.openai import OpenAIInstrumentor

    OpenAIInstrumentor().instrument()
    return responses_step, OpenAI().responses.create


def langfuse():
    from langfuse import Langfuse
    from langfuse.openai import OpenAI
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    # Its spans reach the provider's own exporter, so it needs no server of its own.
    Langfuse(public_key="none", secret_key="none", span_exporter=InMemorySpanExporter())
    return chat_step, OpenAI().chat.completions.create


def litellm():
    import litellm

    litellm.callbacks = ["otel"]
    return chat_step, litellm.completion


def main(name, session_id, *questions):
    tracing.start()
    step, create = globals()[name]()
    history = []
    for question in questions:
        history.append({"role": "user", "content": question})
        about = {"session.id": session_id}
        with trace.get_tracer("shop").start_as_current_span("turn", attributes=about):
            while not (answer := step(create, history)):
                pass
        print(answer)


if __name__ == "__main__":
    main(*sys.argv[1:])
