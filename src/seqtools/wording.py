"""Numbers and users' names, as messages and figures show them."""


def counted(number: float, noun: str, plural: str | None = None) -> str:
    return f"{number:,.0f} {noun if number == 1 else plural or noun + 's'}"


def shortened(name: str, most: int) -> str:
    """Put a name on one line of at most `most` characters. Its ends are what tell it apart."""
    name = " ".join(name.split())
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"
