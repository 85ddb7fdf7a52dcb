"""Reads an export from stdin with OpenTelemetry's protobuf types, which refuse an unknown field."""

import base64
import json
import sys

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def with_ids_as_bytes(fields):
    """OTLP's JSON differs from protobuf's in one way: ids are hex."""
    for name in fields.keys() & {"traceId", "spanId", "parentSpanId"}:
        fields[name] = base64.b64encode(bytes.fromhex(fields[name])).decode()
    return fields


request = ParseDict(json.load(sys.stdin, object_hook=with_ids_as_bytes), ExportTraceServiceRequest())
spans = request.resource_spans[0].scope_spans[0].spans
for span in spans:
    assert (len(span.trace_id), len(span.span_id), len(span.parent_span_id)) == (16, 8, 8)
    assert 0 < span.start_time_unix_nano <= span.end_time_unix_nano
print(len(spans))
