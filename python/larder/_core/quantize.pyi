# An empty `sample` means none. Returns the new model's path, and the fields of each
# `larder.QuantizedTable` and of each `larder.OutputDrift`.
def run(
    model: bytes, output: bytes, rows: str, sample: bytes, /
) -> tuple[
    bytes, list[tuple[str, str, int, int, str]], list[tuple[str, int, int, float, float]]
]: ...
