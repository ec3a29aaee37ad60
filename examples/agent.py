"""A toy agent that Failproof AI's telemetry SDK instruments (pip install failproofai-sdk).

python3 -m evaluator serve --app evaluator:app --watch spool &
python3 examples/agent.py spool
"""

import sys

import failproofai_sdk as telemetry

STOCK = {"kettle": 4, "toaster": 0}


def answer(session_id: str, product: str) -> None:
    question = f"Is the {product} in stock?"
    with telemetry.agent("stock-bot", session_id=session_id, goal=question):
        messages = [{"role": "user", "content": question}]
        telemetry.event.model_request(model="demo-small", messages=messages)
        try:
            with telemetry.tool_call("count_stock", input={"product": product}) as call:
                call.output = count = STOCK[product]
            reply = f"We have {count}."
        except KeyError:
            reply = "I could not look that up."
        telemetry.event.model_response(
            model="demo-small", content=reply, input_tokens=20, output_tokens=6
        )


if __name__ == "__main__":
    telemetry.configure(base_dir=sys.argv[1], environment="demo")
    for wanted in ("kettle", "toaster", "teapot"):
        answer(f"stock-{wanted}", wanted)
