import pytest


@pytest.fixture(params=["with a history", "without"])
def scan(project, request):
    """A survey that keeps the issues. Nothing in them may depend on the history."""
    history = "history.json" if request.param == "with a history" else ""

    def run(**inputs):
        source = {} if {"run_id", "pull_request"} & set(inputs) else {"since": "7d"}
        result = project.job("triage", open_issue=True, history=history, **source, **inputs)
        assert result.code == 0, result.log
        return result

    run.has_history = bool(history)
    return run
