// What scoring and training share to read tables, which arrive as capsules of Arrow streams.

#ifndef LARDER_PYTHON_BINDINGS_TABLES_H_
#define LARDER_PYTHON_BINDINGS_TABLES_H_

#include <memory>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/io/batches/columns/column_options.h"
#include "flow/io/batches/columns/table_input.h"
#include "flow/model/report/job_observer.h"
#include "python/bindings/calls.h"

namespace larder::python {

inline constexpr char kStreamCapsule[] = "arrow_array_stream";

// The libraries' messages name the flags of the binaries, which are keyword arguments here.
absl::Status WithKeywords(const absl::Status& status);

template <typename T>
absl::StatusOr<T> WithKeywords(absl::StatusOr<T> result) {
  if (!result.ok()) return WithKeywords(result.status());
  return result;
}

// The text of --bind, or pairs of inputs and their columns.
using Bind =
    std::variant<std::string, std::vector<std::pair<std::string, std::vector<std::string>>>>;

// The functions below need the GIL, and throw.

ColumnOptions ColumnOptionsOf(const Bind& bind, std::vector<std::string> fill,
                              std::vector<std::string> hex);

// The positions of the columns that may feed an input.
std::set<size_t> FindColumnsInUse(const Signature& signature, const std::vector<std::string>& names,
                                  const Bind& bind);

// Takes the stream out of its capsule.
ArrowTable TakeTable(const nb::capsule& capsule, std::string name);

// Stops a job at Ctrl-C, and turns its warnings into Python's.
struct InterruptObserver final : JobObserver {
  void OnWarning(std::string_view message) override { Warn(message); }
  bool ShouldStop() override { return WasInterrupted(); }
};

// The reading threads share the counts, and so never touch a Python object.
struct FillCounter {
  std::shared_ptr<FillCounts> counts = std::make_shared<FillCounts>();
};

}  // namespace larder::python

#endif  // LARDER_PYTHON_BINDINGS_TABLES_H_
