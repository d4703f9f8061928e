from larder._core import frames as frames
from larder._core import model_folder as model_folder
from larder._core import quantize as quantize
from larder._core import scoring as scoring
from larder._core import store as store
from larder._core import trainable as trainable
from larder._core import training as training

version: str
