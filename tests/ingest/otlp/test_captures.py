"""What real instrumentations sent, against what the scripts that drove the agents recorded."""

import json
import random

import pytest

from ...support.processes import SHARED
from ...support.spans import bundles_of, request_of, spans_in
from ...support.truth import assert_matches

pytestmark = pytest.mark.shared

CAPTURES = (
    *("double-nested", "google-adk-default", "langgraph-openinference", "langgraph-openllmetry"),
    *("openai-agents", "openai-sdk", "pydantic-ai", "strands", "vercel-ai", "vercel-ai-6"),
)


@pytest.mark.parametrize("name", CAPTURES)
def test_a_capture_equals_its_truth(name):
    bundles = bundles_of(spans_in(SHARED / "otlp" / name))
    truth = json.loads((SHARED / "otlp" / f"{name}.truth.json").read_bytes())
    assert_matches([request_of(bundle) for bundle in bundles], truth)


@pytest.mark.parametrize("name", CAPTURES)
def test_the_order_of_a_capture_does_not_matter(name):
    spans = spans_in(SHARED / "otlp" / name)
    assert bundles_of(random.Random(1).sample(spans, len(spans))) == bundles_of(spans)
