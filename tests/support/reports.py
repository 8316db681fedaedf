"""What Python, pytest and torchrun print when something fails."""

LOST_PEER = "RuntimeError: [gloo/transport/tcp/pair.cc:553] Connection closed by peer [127.0.0.1]:35228."


def traceback(error, file="train.py", source="step()"):
    return ["Traceback (most recent call last):", f'  File "{file}", line 3, in main', f"    {source}", error]


TORCHRUN = [
    "W0102 03:04:05.27 70 torch/distributed/elastic/multiprocessing/api.py:1028] Sending process 72 SIGTERM",
    "E0102 03:04:05.43 70 torch/distributed/elastic/multiprocessing/api.py:1002] failed (exitcode: 1)",
    *traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: "),
    "=" * 60,
    "train.py FAILED",
    "-" * 60,
    "Failures:",
    "[1]:",
    "  host      : gpu-7",
    "  traceback : Signal 15 (SIGTERM) received by PID 72",
    "-" * 60,
    "Root Cause (first observed failure):",
    "  exitcode  : 1 (pid: 71)",
    "=" * 60,
]


def pytest_report(errors, source="check(model)", captured=()):
    """`errors` has each failed test's message, which may have several lines."""
    lines = ["=== test session starts ===", "=== FAILURES ==="]
    for name, error in errors.items():
        first, *rest = error.split("\n")
        lines += [f"____ {name} ____", f"    def {name}():", f">       {source}", f"E       {first}"]
        lines += [f"E       {'' if line.startswith('assert ') else '  '}{line}" for line in rest]
        lines.append("tests/test_a.py:7: AssertionError")
        if captured:
            lines += ["--- Captured stderr call ---", *captured]
    lines.append("=== short test summary info ===")
    lines += [f"FAILED tests/test_a.py::{name} - {error.splitlines()[0]}" for name, error in errors.items()]
    return [*lines, f"=== {len(errors)} failed in 1.20s ==="]
