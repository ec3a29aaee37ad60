"""A scripted model in each provider's dialect, and the truth about an agent that follows it."""

import json
from typing import NamedTuple

from ..support.stubs import Stub


class Call(NamedTuple):
    name: str
    args: dict
    failed: bool = False


class Reply(NamedTuple):
    input_tokens: int
    output_tokens: int
    calls: tuple = ()
    text: str | None = None


SESSION_ID = "order-1"
QUESTIONS = ["Is the kettle in stock? And reserve a toaster.", "Then two kettles, for Zoë."]
REPLIES = [
    Reply(
        101,
        31,
        (Call("count_stock", {"product": "kettle"}), Call("count_stock", {"product": "toaster"})),
    ),
    Reply(163, 17, (Call("reserve", {"product": "toaster", "quantity": 1}, failed=True),)),
    Reply(211, 13, text="We have 4 kettles, but no toaster."),
    Reply(257, 19, (Call("reserve", {"product": "kettle", "quantity": 2}),)),
    Reply(307, 11, text='Two "kettles" are set aside for Zoë.'),
]
ANSWERS = [reply.text for reply in REPLIES if reply.text]
TRUTH = {
    "session_id": SESSION_ID,
    "tool_calls": [call._asdict() for reply in REPLIES for call in reply.calls],
    "final_answer": ANSWERS[-1],
    "model_calls": len(REPLIES),
    "input_tokens": sum(reply.input_tokens for reply in REPLIES),
    "output_tokens": sum(reply.output_tokens for reply in REPLIES),
}


def scripted_model():
    """A server that gives `REPLIES` in order, each in the dialect of the route that was called."""
    replies = enumerate(REPLIES)

    def answer(request):
        number, reply = next(replies)
        if reply.text and b'"final_answer"' in request.body:  # smolagents answers by this tool.
            reply = reply._replace(calls=[Call("final_answer", {"answer": reply.text})], text=None)
        calls = {f"call_{number}_{place}": call for place, call in enumerate(reply.calls)}
        dialects = {
            "completions": _chat,
            "responses": _responses,
            "messages": _anthropic,
            "converse": _bedrock,
        }
        dialect = dialects.get(request.path.rpartition("/")[2], _gemini)
        document = dialect(f"reply_{number}", reply, calls)
        return 200, document, {"Content-Type": "application/json"}

    return Stub(answer)


def _function(call):
    return {"name": call.name, "arguments": json.dumps(call.args)}


def _chat(reply_id, reply, calls):
    message = {"role": "assistant", "content": reply.text}
    if calls:
        message["tool_calls"] = [
            {"id": call_id, "type": "function", "function": _function(call)}
            for call_id, call in calls.items()
        ]
    finish_reason = "tool_calls" if calls else "stop"
    return {
        "id": reply_id,
        "object": "chat.completion",
        "created": 1_780_000_000,
        "model": "gpt-4.1-mini",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {
            "prompt_tokens": reply.input_tokens,
            "completion_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
        },
    }


def _responses(reply_id, reply, calls):
    items = [
        {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, **_function(call)}
        for call_id, call in calls.items()
    ]
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        items = [
            {"type": "message", "id": f"msg_{reply_id}", "role": "assistant", "content": [part]}
        ]
    return {
        "id": reply_id,
        "object": "response",
        "created_at": 1_780_000_000,
        "model": "gpt-4.1-mini",
        "status": "completed",
        "output": [item | {"status": "completed"} for item in items],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": reply.input_tokens,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": reply.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": reply.input_tokens + reply.output_tokens,
        },
    }


def _anthropic(reply_id, reply, calls):
    parts = [
        {"type": "tool_use", "id": call_id, "name": call.name, "input": call.args}
        for call_id, call in calls.items()
    ]
    return {
        "id": reply_id,
        "type": "message",
        "role": "assistant",
        "model": "claude",
        "content": parts or [{"type": "text", "text": reply.text}],
        "stop_reason": "tool_use" if calls else "end_turn",
        "usage": {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens},
    }


def _bedrock(reply_id, reply, calls):
    parts = [
        {"toolUse": {"toolUseId": call_id, "name": call.name, "input": call.args}}
        for call_id, call in calls.items()
    ]
    return {
        "output": {"message": {"role": "assistant", "content": parts or [{"text": reply.text}]}},
        "stopReason": "tool_use" if calls else "end_turn",
        "usage": {
            "inputTokens": reply.input_tokens,
            "outputTokens": reply.output_tokens,
            "totalTokens": reply.input_tokens + reply.output_tokens,
        },
        "metrics": {"latencyMs": 1},
    }


def _gemini(reply_id, reply, calls):
    parts = [{"functionCall": {"name": call.name, "args": call.args}} for call in calls.values()]
    content = {"role": "model", "parts": parts or [{"text": reply.text}]}
    return {
        "responseId": reply_id,
        "modelVersion": "gemini-2.5-flash",
        "candidates": [{"content": content, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": reply.input_tokens,
            "candidatesTokenCount": reply.output_tokens,
            "totalTokenCount": reply.input_tokens + reply.output_tokens,
        },
    }


def settings(model):
    """Points every client at `model`, and switches off each library's own reporting."""
    return {
        "OPENAI_BASE_URL": f"{model.url}/v1",
        "OPENAI_API_BASE": f"{model.url}/v1",
        "OPENAI_API_KEY": "scripted",
        "ANTHROPIC_BASE_URL": model.url,
        "ANTHROPIC_API_KEY": "scripted",
        "AWS_ENDPOINT_URL": model.url,
        "AWS_ACCESS_KEY_ID": "scripted",
        "AWS_SECRET_ACCESS_KEY": "scripted",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "GOOGLE_GEMINI_BASE_URL": model.url,
        "GOOGLE_API_KEY": "scripted",
        "GOOGLE_GENAI_USE_VERTEXAI": "false",
        "DO_NOT_TRACK": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_OFFLINE": "1",
        "LANGSMITH_TRACING": "false",
        "LANGFUSE_BASE_URL": model.url,
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "no_proxy": "*",
    }
