import hmac
from datetime import datetime
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Header, HTTPException
from pydantic import BaseModel

from .handler import TOKEN, scores


class Event(BaseModel):
    id: int
    ts: datetime
    event_type: str
    payload: dict[str, Any] = {}


class Request(BaseModel):
    schema_version: str
    session_id: str
    agent_id: str
    environment: str
    started_at: datetime
    ended_at: datetime | None = None
    events: list[Event] = []


class Response(BaseModel):
    status: str = "done"
    scores: dict[str, float]


async def authorize(authorization: Annotated[str, Header()] = ""):
    if not hmac.compare_digest(authorization, f"Bearer {TOKEN}"):
        raise HTTPException(401)


app, async_app = FastAPI(), FastAPI()


@app.get("/health")
async def health():
    return {"status": "ok"}


@app.post("/evaluate", dependencies=[Depends(authorize)])
def evaluate(request: Request) -> Response:
    return Response(scores=scores(request))


@async_app.post("/evaluate", dependencies=[Depends(authorize)])
async def evaluate_async(request: Request) -> Response:
    return Response(scores=scores(request))
