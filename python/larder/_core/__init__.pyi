from larder._core import scoring as scoring

version: str
