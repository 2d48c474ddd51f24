"""What the benchmarks share: a clock, a mean and a table."""

import statistics
import time

geometric_mean = statistics.geometric_mean


def timed(function):
    """The seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def best_time(function, seconds=0.3, calls=3):
    """The shortest of at least `calls` calls and `seconds` of calling, after one to warm up."""
    function()
    times = []
    deadline = time.perf_counter() + seconds
    while len(times) < calls or time.perf_counter() < deadline:
        times.append(timed(function)[0])
    return min(times)


def print_table(header, rows):
    """Print Markdown, each row as soon as `rows` yields it."""
    print("\n| " + " | ".join(header) + " |\n" + "| --- " * len(header) + "|")
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
    print()
