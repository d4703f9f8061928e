// The C++ side of `larder._core.trainable.Tables`, for the submodules that read trained rows.

#ifndef LARDER_PYTHON_BINDINGS_TRAINABLE_HANDLE_H_
#define LARDER_PYTHON_BINDINGS_TRAINABLE_HANDLE_H_

#include <memory>

#include "ps/sharded/sharded_tables.h"
#include "ps/trainable/trainable_tables.h"
#include "python/bindings/process_local.h"

namespace larder::python {

// The tables of one process, or of several workers. Thread-safe.
struct Trainable {
  // Passes the object that stands for the whole tables to `work`.
  template <typename Work>
  auto OnWhole(Work work) const {
    return sharded != nullptr ? work(*sharded) : work(*own);
  }

  // The rows that this process holds.
  std::shared_ptr<ps::TrainableTables> own;
  // Null unless the tables are sharded.
  std::shared_ptr<ps::ShardedTables> sharded;
};

using TrainableHandle = ProcessLocal<Trainable>;

}  // namespace larder::python

#endif  // LARDER_PYTHON_BINDINGS_TRAINABLE_HANDLE_H_
