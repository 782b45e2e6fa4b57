import time


def until(condition, seconds=60, interval=0.05):
    """The condition's first true value. The deadline only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(interval)
    return value
