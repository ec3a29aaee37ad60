"""What each convention calls things. To read another, add its table.

Spans mix conventions, so the tables are joined, and the first name that a span has is used.
"""

from dataclasses import dataclass, fields

Names = tuple[str, ...]

MODEL, TOOL, AGENT, OTHER = "model", "tool", "agent", "other"
STEP = "step"  # A framework made this span for its own bookkeeping.
ASIDE = "aside"  # This works beside the conversation, as a guardrail or a retriever does.
ANSWER = "answer"  # This tool only hands over the final answer.
TWIN = "twin"  # Another span reports the same call, and stands for both.


@dataclass(frozen=True)
class Convention:
    """Attribute names. `metadata.x` is also the field `x` of the JSON in `metadata`."""

    # A span's kind follows from an attribute's value, unless the ending of its name overrules that.
    kinds: tuple[tuple[str, dict[str, str]], ...] = ()
    misnamed: tuple[tuple[str, str], ...] = ()
    session: Names = ()
    environment: Names = ()
    agent: Names = ()
    agent_suffixes: Names = ()  # These follow an agent's name in the name of its span.
    metadata_prefixes: Names = ()
    # These describe a model call. Messages are in one attribute, or flattened under its name.
    model: Names = ()
    response_id: Names = ()
    stop_reason: Names = ()
    system: Names = ()
    prompt: Names = ()
    reply: Names = ()
    reply_text: Names = ()
    reply_thinking: Names = ()
    reply_calls: Names = ()
    usage: Names = ()  # This holds the provider's own object of counts.
    input_tokens: Names = ()
    output_tokens: Names = ()
    cache_read_tokens: Names = ()
    cache_write_tokens: Names = ()
    # These describe a tool call.
    tool: Names = ()
    call_id: Names = ()
    arguments: Names = ()
    result: Names = ()
    tool_status: Names = ()
    paused: Names = ()
    answer_tools: Names = ()  # Nothing runs these, and their arguments are the final answer.
    # Any span may have these.
    input: Names = ()
    output: Names = ()
    copies: Names = ()  # These only repeat the history or the state.


GENAI = Convention(
    kinds=(
        (
            "gen_ai.operation.name",
            dict.fromkeys(("chat", "generate_content", "text_completion"), MODEL)
            | dict.fromkeys(("invoke_agent", "invoke_workflow"), AGENT)
            | dict.fromkeys(("agent_step", "execute_task", "execute_event_loop_cycle"), STEP)
            | dict.fromkeys(("embeddings", "retrieval", "create_agent"), ASIDE)
            | {"execute_tool": TOOL},
        ),
    ),
    session=("session.id", "gen_ai.conversation.id"),
    environment=("deployment.environment.name", "deployment.environment"),
    agent=("gen_ai.agent.name",),
    model=("gen_ai.response.model", "gen_ai.request.model"),
    response_id=("gen_ai.response.id",),
    stop_reason=("gen_ai.response.finish_reasons",),
    system=("gen_ai.system_instructions",),
    prompt=("gen_ai.input.messages",),
    reply=("gen_ai.output.messages",),
    input_tokens=("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
    output_tokens=("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
    cache_read_tokens=(
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
    ),
    cache_write_tokens=(
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
        "gen_ai.usage.cache_write_input_tokens",
    ),
    tool=("gen_ai.tool.name",),
    call_id=("gen_ai.tool.call.id",),
    arguments=("gen_ai.tool.call.arguments",),
    result=("gen_ai.tool.call.result",),
    tool_status=("gen_ai.tool.status",),
)

OPENINFERENCE = Convention(
    kinds=(
        (
            "openinference.span.kind",
            {"LLM": MODEL, "TOOL": TOOL, "AGENT": AGENT, "CHAIN": STEP, "PROMPT": STEP}
            | dict.fromkeys(("RETRIEVER", "RERANKER", "EMBEDDING"), ASIDE)
            | dict.fromkeys(("GUARDRAIL", "EVALUATOR"), ASIDE),
        ),
    ),
    agent=("agent.name",),
    model=("llm.model_name",),
    stop_reason=("llm.finish_reason",),
    prompt=("llm.input_messages",),
    reply=("llm.output_messages",),
    input_tokens=("llm.token_count.prompt",),
    output_tokens=("llm.token_count.completion",),
    cache_read_tokens=("llm.token_count.prompt_details.cache_read",),
    cache_write_tokens=("llm.token_count.prompt_details.cache_write",),
    tool=("tool.name",),
    call_id=("tool.id", "tool_call.id"),
    input=("input.value",),
    output=("output.value",),
    copies=("input.mime_type", "output.mime_type"),
)

OPENLLMETRY = Convention(
    kinds=(
        ("traceloop.span.kind", {"tool": TOOL, "agent": AGENT, "workflow": STEP, "task": STEP}),
        ("llm.request.type", {"chat": MODEL, "completion": MODEL, "embedding": ASIDE}),
    ),
    session=(
        "traceloop.association.properties.session_id",
        "traceloop.association.properties.thread_id",
        "traceloop.association.properties.conversation_id",
    ),
    agent=("traceloop.association.properties.lc_agent_name",),
    agent_suffixes=(".agent",),
    metadata_prefixes=("traceloop.association.properties.",),
    prompt=("gen_ai.prompt",),
    reply=("gen_ai.completion",),
    stop_reason=("gen_ai.completion.0.finish_reason",),
    tool=("traceloop.entity.name",),
    call_id=("traceloop.association.properties.lc_tool_call_id",),
    input=("traceloop.entity.input",),
    output=("traceloop.entity.output",),
    copies=("gen_ai.task.input", "gen_ai.task.output"),
)

VERCEL = Convention(
    kinds=(
        (
            "ai.operationId",
            dict.fromkeys(("ai.generateText", "ai.streamText"), AGENT)
            | dict.fromkeys(("ai.generateObject", "ai.streamObject"), AGENT)
            | dict.fromkeys(("ai.generateText.doGenerate", "ai.streamText.doStream"), MODEL)
            | dict.fromkeys(("ai.generateObject.doGenerate", "ai.streamObject.doStream"), MODEL)
            | {"ai.toolCall": TOOL},
        ),
    ),
    session=(
        "ai.telemetry.metadata.sessionId",
        "ai.telemetry.metadata.session_id",
        "ai.telemetry.metadata.threadId",
        "ai.settings.context.sessionId",
        "ai.settings.context.threadId",
    ),
    agent=("ai.telemetry.functionId",),
    metadata_prefixes=("ai.telemetry.metadata.", "ai.settings.context."),
    model=("ai.response.model", "ai.model.id"),
    response_id=("ai.response.id",),
    stop_reason=("ai.response.finishReason",),
    prompt=("ai.prompt.messages",),
    reply_text=("ai.response.text", "ai.response.object"),
    reply_thinking=("ai.response.reasoning",),
    reply_calls=("ai.response.toolCalls",),
    input_tokens=("ai.usage.inputTokens", "ai.usage.promptTokens"),
    output_tokens=("ai.usage.outputTokens", "ai.usage.completionTokens"),
    cache_read_tokens=("ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"),
    cache_write_tokens=("ai.usage.inputTokenDetails.cacheWriteTokens",),
    tool=("ai.toolCall.name",),
    call_id=("ai.toolCall.id",),
    arguments=("ai.toolCall.args", "ai.toolCall.input"),
    result=("ai.toolCall.result", "ai.toolCall.output"),
    copies=("ai.prompt",),
)

LANGFUSE = Convention(
    kinds=(
        (
            "langfuse.observation.type",
            {"generation": MODEL, "tool": TOOL, "agent": AGENT, "chain": STEP, "span": STEP}
            | dict.fromkeys(("retriever", "embedding", "guardrail", "evaluator"), ASIDE),
        ),
    ),
    session=("langfuse.session.id",),
    environment=("langfuse.environment",),
    metadata_prefixes=("langfuse.trace.metadata.",),
    model=("langfuse.observation.model.name",),
    usage=("langfuse.observation.usage_details",),
    input=("langfuse.observation.input",),
    output=("langfuse.observation.output",),
)

# Frameworks add names of their own to the convention that they follow.
LANGCHAIN = Convention(
    session=("metadata.session_id", "metadata.thread_id", "metadata.conversation_id"),
    agent=("metadata.lc_agent_name",),
    call_id=("metadata.lc_tool_call_id",),
)

PYDANTIC_AI = Convention(
    misnamed=(("execute_tool final_result", ANSWER),),
    cache_read_tokens=("gen_ai.usage.details.cache_read_tokens",),
    cache_write_tokens=("gen_ai.usage.details.cache_write_tokens",),
    arguments=("tool_arguments",),
    result=("tool_response",),
    paused=("pydantic_ai.tool.deferral.name",),
    answer_tools=("final_result",),
    output=("final_result",),
    copies=("pydantic_ai.all_messages", "logfire.json_schema"),
)

GOOGLE_ADK = Convention(
    misnamed=(("execute_tool (merged)", STEP),),
    session=("gcp.vertex.agent.session_id",),
    prompt=("gcp.vertex.agent.llm_request",),
    reply=("gcp.vertex.agent.llm_response",),
    arguments=("gcp.vertex.agent.tool_call_args",),
    result=("gcp.vertex.agent.tool_response",),
)

ANTHROPIC = Convention(stop_reason=("anthropic.message.stop_reason",), input=("user_prompt",))

LLAMA_INDEX = Convention(misnamed=(("._prepare_chat_with_tools", STEP),))

SMOLAGENTS = Convention(misnamed=(("FinalAnswerTool", ANSWER),), agent_suffixes=(".run",))

_ALL = (
    *(GENAI, OPENINFERENCE, OPENLLMETRY, VERCEL, LANGFUSE),
    *(LANGCHAIN, PYDANTIC_AI, GOOGLE_ADK, ANTHROPIC, LLAMA_INDEX, SMOLAGENTS),
)
NAMES = Convention(*(sum((getattr(it, each.name) for it in _ALL), ()) for each in fields(GENAI)))
