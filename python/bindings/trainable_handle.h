// The C++ side of `larder._core.trainable.Tables`, for the submodules that read trained rows.

#ifndef LARDER_PYTHON_BINDINGS_TRAINABLE_HANDLE_H_
#define LARDER_PYTHON_BINDINGS_TRAINABLE_HANDLE_H_

#include "ps/trainable/trainable_tables.h"
#include "python/bindings/process_local.h"

namespace larder::python {

using TrainableHandle = ProcessLocal<ps::TrainableTables>;

}  // namespace larder::python

#endif  // LARDER_PYTHON_BINDINGS_TRAINABLE_HANDLE_H_
