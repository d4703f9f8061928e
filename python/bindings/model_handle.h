// The C++ side of `larder._core.scoring.Model`, for the submodules that take a loaded model.

#ifndef LARDER_PYTHON_BINDINGS_MODEL_HANDLE_H_
#define LARDER_PYTHON_BINDINGS_MODEL_HANDLE_H_

#include "flow/model/model.h"
#include "python/bindings/process_local.h"

namespace larder::python {

using ModelHandle = ProcessLocal<const Model>;

}  // namespace larder::python

#endif  // LARDER_PYTHON_BINDINGS_MODEL_HANDLE_H_
