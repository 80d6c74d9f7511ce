"""Schemathesis, on the server's own OpenAPI document."""

import os
import subprocess
import sys
from pathlib import Path


def test_generated_requests_meet_the_document_and_give_no_5xx(server, tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    options = ["--checks", checks, "--max-examples", "25", "--seed", "0", "--request-timeout", "60"]
    options += ["--phases", "examples,coverage,fuzzing"]
    hooks = {"SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("schemathesis_hooks.py"))}
    ended = subprocess.run(
        command + options, cwd=tmp_path, env=os.environ | hooks, capture_output=True, text=True
    )
    assert ended.returncode == 0 and "generated" in ended.stdout, ended.stdout + ended.stderr
