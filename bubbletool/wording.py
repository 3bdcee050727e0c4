"""Words for messages."""


def counted(count: int, noun: str) -> str:
    """`counted(1, "frame")` is "1 frame", and `counted(1200, "frame")` is "1,200 frames"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
