// The interface through which a running program gets table rows. It hides from the executor whether
// a table is resident or cached, and which store is behind it.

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

// How a table interprets ids. The defaults are ONNX's rules.
struct IdRules {
  // Whether -1 is the last row, -2 the one before, and so on.
  bool wraps = true;
  // If set, the executor passes on ids outside [0, rows), and the row source finds, substitutes or
  // refuses them. If not, the executor refuses such ids itself.
  bool open = false;
};

struct RowRequest {
  // A position in the program's tables.
  int table = 0;
  // The ids, in host memory. Unless IdRules::open is set, each id is a valid row number or equals
  // `skipped`.
  absl::Span<const int64_t> ids;
  // An id that is not looked up, and whose index in the row list is kNoRow.
  std::optional<int64_t> skipped;
  // How many of the ids were negative before they wrapped.
  int64_t wraps = 0;
};

// An id that a table lacks, for which the row source has no substitute.
struct MissingId {
  int table = 0;
  int64_t id = 0;
};

// Keeps the rows of one lookup stage available, from Hold until Release. A holder serves one run at
// a time, and is reused for later runs.
class RowHolder {
 public:
  virtual ~RowHolder() = default;

  // Fetches the rows and sets `rows[i]` to the location of the rows of `requests[i]`. Work that is
  // queued on `stream` from now on may read the rows. If the device can only store rows and not
  // compute on them, the host may read the rows instead, once the stream has been synchronised. The
  // stream is on the source's device, which is current. The ids stay valid until Release.
  virtual absl::Status Hold(absl::Span<const RowRequest> requests, Stream& stream,
                            absl::Span<RowList> rows) = 0;

  // If the last Hold failed because a table lacks an id, returns that id.
  virtual std::optional<MissingId> refused() const { return std::nullopt; }

  // Called once the stream has been synchronised, whether or not Hold was called or succeeded.
  virtual void Release() = 0;
};

// Supplies the rows of the tables that one device holds. Thread-safe.
class RowSource {
 public:
  virtual ~RowSource() = default;

  // The holder must be destroyed before the source.
  virtual absl::StatusOr<std::unique_ptr<RowHolder>> NewHolder() = 0;

  // The rules of one of the program's tables. Every call must give the same answer.
  virtual IdRules RulesOf(int /*table*/) const { return {}; }

  // The format of a table's rows, if they are not plain arrays of the type that the program
  // declares. It has the same value type. Every call must give the same answer.
  virtual std::optional<RowFormat> FormatOf(int /*table*/) const { return std::nullopt; }

  // Called when the executor fails a run for an id outside a table without IdRules::open.
  virtual void CountRefusal(int /*table*/) {}

  struct WholeRows {
    const void* data = nullptr;
    uint64_t revision = 0;  // As in TensorView.
  };

  // The device address of all the rows of a table that products read in place, end to end. The rows
  // stay unchanged until the run ends. May wait for the table to be loaded.
  virtual absl::StatusOr<WholeRows> WholeTable(int /*table*/) {
    return absl::FailedPreconditionError("the table is not resident");
  }

  // A hint that these rows will soon be asked for. The ids are valid only during the call.
  virtual void Prefetch(absl::Span<const RowRequest> requests) = 0;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_LOOKUPS_ROW_SOURCE_H_
