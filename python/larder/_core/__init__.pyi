from larder._core import model_folder as model_folder
from larder._core import scoring as scoring
from larder._core import store as store
from larder._core import trainable as trainable

version: str
