from larder._core import frames as frames
from larder._core import scoring as scoring

version: str
