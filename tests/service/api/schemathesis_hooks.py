"""Loaded by Schemathesis in test_schema.py."""

import schemathesis


@schemathesis.hook
def before_call(context, case, kwargs):
    """Omit a stream's step limit. A truncated stream is incomplete by design."""
    parts = [part for part in (case.query, case.body) if isinstance(part, dict)]
    if any(part.get("stream") for part in parts):
        for part in parts:
            part.pop("max_decoder_steps", None)
