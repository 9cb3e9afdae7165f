"""How the benchmarks read sizes and print their figures."""

Row = dict[str, float]


def size_of(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split("x")))


def print_table(title: str, rows: dict[str, Row]) -> None:
    widths = {key: max(len(key), 8) for row in rows.values() for key in row}
    print(f"\n{title}")
    print(" " * 32, *(f"{key:>{width}}" for key, width in widths.items()), sep="  ")
    for label, row in rows.items():
        cells = (f"{row[key]:{width}.4g}" if key in row else " " * width for key, width in widths.items())
        print(f"{label:32}", *cells, sep="  ", flush=True)
