import { openai } from "@ai-sdk/openai";
import { OpenTelemetry } from "@ai-sdk/otel";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { detectResources, envDetector } from "@opentelemetry/resources";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { generateText, registerTelemetry, stepCountIs } from "ai";
import { tools } from "./shop.mjs";

const provider = new NodeTracerProvider({
  resource: detectResources({ detectors: [envDetector] }),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
provider.register();
const enrichSpan = ({ runtimeContext }) => ({ "session.id": runtimeContext?.sessionId, plan: "pro" });
registerTelemetry(new OpenTelemetry({ enrichSpan }));

const [sessionId, ...questions] = process.argv.slice(2);
const messages = [];
for (const question of questions) {
  messages.push({ role: "user", content: question });
  const result = await generateText({
    model: openai("gpt-4.1-mini"),
    messages,
    tools,
    stopWhen: stepCountIs(10),
    runtimeContext: { sessionId },
    telemetry: { functionId: "shop", includeRuntimeContext: { sessionId: true } },
  });
  messages.push(...result.responseMessages);
  console.log(result.text);
}
await provider.shutdown(); // Sends the last spans.
