from evaluator import EvalResponse, Evaluator

from .handler import TOKEN, scores

app, async_app = Evaluator(TOKEN), Evaluator(TOKEN)


@app.evaluator
def evaluate(request):
    return EvalResponse(scores(request))


@async_app.evaluator
async def evaluate_async(request):
    return EvalResponse(scores(request))
