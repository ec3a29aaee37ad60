"""Bodies to spans, and replies."""

import json
import random
from contextlib import suppress
from dataclasses import asdict

import pytest
from google.protobuf.json_format import Parse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceResponse as Response,
)

from evaluator.ingest.otlp import export_reply, read_document, read_protobuf, status_reply
from evaluator.ingest.otlp.checks import MAX_NESTING, MAX_SPANS
from evaluator.ingest.otlp.protobuf import varint
from evaluator.jsontext import dumps

from ...support.spans import document, protobuf, span, turn


def field(number, data):
    return varint(number << 3 | 2) + varint(len(data)) + data


def encoded_span(value=b"", trace_id=b"t" * 16):
    attribute = field(9, field(1, b"key") + field(2, value))
    return field(1, trace_id) + field(2, b"s" * 8) + b"\x39" + b"\1" * 8 + attribute


def body_of(*spans):
    return field(1, field(2, b"".join(field(2, each) for each in spans)))


def read(reader, body):
    problems = []
    return list(reader(body, "body", problems.append)), [str(problem) for problem in problems]


def any_value(rng, depth=0):
    text = "".join(rng.choices("aé\0\n😀", k=rng.choice([0, 1, 60, rng.randrange(9000)])))
    values = [None, True, False, 0, -1, 2**63 - 1, -(2**63), rng.random(), text, text]
    if depth < 2:
        items = [any_value(rng, depth + 1) for _ in range(rng.randrange(3))]
        values += [items, {f"k{number}": item for number, item in enumerate(items)}]
    return rng.choice(values)


def varied_spans():
    rng = random.Random(3)
    root = span("root", 0, 9, error="")
    sizes = [*range(115, 135), *range(16_370, 16_390)]  # Where a length takes another byte.
    spans = [root, span("sizes", 0, 1, root, {f"s{size}": "x" * size for size in sizes})]
    for number in range(30):
        attributes = {"k" * rng.choice([0, 5, 127, 128, 300]): any_value(rng) for _ in range(4)}
        error = rng.choice([None, "broke"])
        events = [("note", attributes)]
        spans.append(span(f"é{number}", 1, 2, root, attributes, error=error, events=events))
    return spans


def test_json_gives_back_the_spans():
    spans = varied_spans()
    assert read(read_document, document(spans)) == (spans, [])


def test_protobuf_gives_back_the_spans_that_the_library_wrote():
    spans = varied_spans()
    assert read(read_protobuf, protobuf(spans)) == (spans, [])


def test_the_library_reads_the_replies():
    message = "é" * 200
    expected = Response(partial_success={"rejected_spans": 300, "error_message": message})
    assert Response.FromString(export_reply(300, message, True)) == expected
    assert Parse(export_reply(300, message, False), Response()) == expected


def test_an_error_has_its_message_in_the_second_field_of_a_status():
    assert status_reply("é", True) == b"\x12\2" + "é".encode()
    assert json.loads(status_reply("é", False)) == {"message": "é"}


def test_a_full_success_is_an_empty_reply():
    assert (export_reply(0, "", True), export_reply(0, "", False)) == (b"", b"{}")


def test_json_may_have_upper_case_ids_numbers_of_either_kind_and_unknown_fields():
    values = [{"intValue": "7"}, {"intValue": 7}, {"doubleValue": "NaN"}, {"novel": 1}]
    encoded = {
        "traceId": "AB" * 16,
        "spanId": "CD" * 8,
        "parentSpanId": "0" * 16,
        "startTimeUnixNano": 5000,
        "endTimeUnixNano": "9000",
        "status": {"code": "STATUS_CODE_ERROR"},
        "attributes": [{"key": "k", "value": {"arrayValue": {"values": values}}}],
        "novel": True,
    }
    (found,), _ = read(read_document, {"resourceSpans": [{"scopeSpans": [{"spans": [encoded]}]}]})
    assert (found.trace_id, found.span_id, found.parent_id) == ("ab" * 16, "cd" * 8, "")
    assert (found.start, found.end, found.error) == (5, 9, "")
    assert found.attributes == {"k": [7, 7, None, None]}


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        (field(7, b"\xff\0"), "/wA="),
        (b"\x21" + b"\0" * 6 + b"\xf8\x7f", None),
        (field(1, "é".encode()[:1]), "\ufffd"),
    ],
)
def test_bytes_nan_and_broken_text_become_plain_json(value, plain):
    (found,), _ = read(read_protobuf, body_of(encoded_span(value)))
    assert found.attributes == {"key": plain}


def test_the_count_of_dropped_attributes_becomes_an_attribute():
    record = document([span("s", 0, 1)])
    record["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["droppedAttributesCount"] = 3
    for reader, body in (read_document, record), (read_protobuf, body_of(encoded_span() + b"P\3")):
        assert read(reader, body)[0][0].attributes["otel.dropped_attributes_count"] == 3


def test_a_bad_span_costs_only_itself():
    deep = b""
    for _ in range(MAX_NESTING + 1):
        deep = field(5, field(1, deep))
    bad = [encoded_span(trace_id=b"short"), encoded_span()[:-1], encoded_span(deep)]
    spans, problems = read(read_protobuf, body_of(*bad, encoded_span()))
    assert len(spans) == 1
    assert problems == [
        "body, span 1: trace id: expected 16 bytes, or 32 hex digits in JSON",
        "body, span 2: not valid protobuf: a field is cut short",
        "body, span 3: an attribute is nested deeper than 32 levels",
    ]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"spanId": None}, "span id: missing"),
        ({"traceId": "z" * 32}, "trace id: expected 16 bytes, or 32 hex digits in JSON"),
        ({"startTimeUnixNano": "soon"}, "startTimeUnixNano: expected a number"),
        ({"endTimeUnixNano": 2**64}, "endTimeUnixNano: out of range"),
        ({"startTimeUnixNano": None}, "start time: missing"),
        ({"attributes": {"k": 1}}, "attributes: expected an array"),
    ],
)
def test_a_bad_span_in_json_is_named_with_its_cause(change, cause):
    record = document(turn("s")[:2])
    record["resourceSpans"][1]["scopeSpans"][0]["spans"][0].update(change)
    spans, problems = read(read_document, record)
    assert (len(spans), problems) == (1, [f"body, span 2: {cause}"])


@pytest.mark.parametrize(
    ("reader", "body", "cause"),
    [
        (read_protobuf, body_of(encoded_span()) + b"\n\5", "cut short"),
        (read_protobuf, b'{"resourceSpans": []}', "not valid protobuf"),
        (read_protobuf, b"\x08" + b"\xff" * 11, "too long"),
        (read_protobuf, body_of(*[b""] * (MAX_SPANS + 1)), "over the limit of 100,000 spans"),
        (read_document, {"resourceSpans": {}}, "resourceSpans: expected an array"),
        (read_document, {"resource_spans": []}, "names like resourceSpans"),
    ],
    ids=range(6),
)
def test_a_bad_body_is_refused_before_any_span_comes(reader, body, cause):
    with pytest.raises(ValueError, match=cause):
        next(reader(body, "", print))


def test_damaged_protobuf_gives_plain_spans_or_a_value_error():
    rng = random.Random(5)
    values = [field(1, b"text" * 40), b"\x18\5", field(6, field(1, field(1, b"k") + field(2, b"")))]
    whole, found = body_of(*map(encoded_span, values)), 0
    for _ in range(3000):
        body = bytearray(whole)
        for _ in range(rng.randint(1, 3)):
            body[rng.randrange(len(body))] = rng.randrange(256)
        with suppress(ValueError):
            spans, _ = read(read_protobuf, bytes(body))
            assert all(json.loads(dumps(asdict(each))) == asdict(each) for each in spans)
            found += len(spans)
    assert found > 3000
