from larder._core import scoring as scoring
from larder._core import store as store

version: str
