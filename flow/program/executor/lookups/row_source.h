// Where a running program gets its tables' rows.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_LOOKUPS_ROW_SOURCE_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_LOOKUPS_ROW_SOURCE_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/context.h"
#include "device/row_kernels.h"

namespace larder::program {

// What a table makes of its ids. The defaults are ONNX's.
struct IdRules {
  // Whether -1 is the last row, -2 the one before, and so on.
  bool wraps = true;
  // Whether an id outside [0, rows) is the source's to find, substitute or refuse.
  bool open = false;
};

struct RowRequest {
  // A position in the program's tables.
  int table = 0;
  // In host memory. Unless the table's ids are open, each is one of its rows, or `skipped`.
  absl::Span<const int64_t> ids;
  // An id that is not looked up, and whose index in the row list is kNoRow.
  std::optional<int64_t> skipped;
  // How many of the ids were negative before they wrapped.
  int64_t wraps = 0;
};

// An id that a table lacks.
struct RefusedId {
  int table = 0;
  int64_t id = 0;
};

// Holds the rows of one stage of one run at a time, and is used again for later runs.
class RowHolder {
 public:
  virtual ~RowHolder() = default;

  // Fills in `rows[i]` for `requests[i]`, for work queued on `stream` from now on, or if the device
  // only holds rows, for the host once the stream has been synchronised. The stream is on the
  // source's device, which is current. The ids stay valid until Release.
  virtual absl::Status Hold(absl::Span<const RowRequest> requests, Stream& stream,
                            absl::Span<RowList> rows) = 0;

  // The id for which the last Hold failed, if it failed for one.
  virtual std::optional<RefusedId> refused() const { return std::nullopt; }

  // Called once the stream has been synchronised, whether or not Hold was called or succeeded.
  virtual void Release() = 0;
};

// The tables that one device keeps. Thread-safe.
class RowSource {
 public:
  virtual ~RowSource() = default;

  // The holder is destroyed before the source.
  virtual absl::StatusOr<std::unique_ptr<RowHolder>> NewHolder() = 0;

  // For one of the program's tables. The same at every call.
  virtual IdRules RulesOf(int /*table*/) const { return {}; }

  // Hears that a run failed for an id outside a table whose ids are not open.
  virtual void CountRefusal(int /*table*/) {}

  // A hint that these rows will soon be asked for. The ids are valid only during the call.
  virtual void Prefetch(absl::Span<const RowRequest> requests) = 0;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_LOOKUPS_ROW_SOURCE_H_
