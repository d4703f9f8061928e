// Takes streams of record batches from other libraries, and hands streams, types and arrays to
// them, through Arrow's C interfaces. No buffer is copied.
//
// The functions are thread-safe. A stream is not, but different threads may use it in turn.

#ifndef LARDER_FLOW_IO_FORMATS_ARROW_EXCHANGE_H_
#define LARDER_FLOW_IO_FORMATS_ARROW_EXCHANGE_H_

#include <optional>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "flow/io/formats/arrow/abi.h"
#include "flow/io/formats/arrow/data.h"

namespace larder {

struct ArrowStream {
  ArrowField schema;
  // Returns the next array, or nullopt at the end. Do not call it after the end or an error.
  absl::AnyInvocable<absl::StatusOr<std::optional<ArrowData>>()> next;
};

// Takes over `stream` and marks it released, even on failure. The producer's callbacks run on the
// thread that calls `next`, or that drops the stream or the last copy of an array. The producer's
// errors are passed on with its messages.
absl::StatusOr<ArrowStream> ImportArrow(ArrowArrayStream& stream);

// These take over a struct that has not been released.
ArrowField ImportArrow(ArrowSchema& schema);
ArrowData ImportArrow(ArrowArray& array);

// Each of these fills `out`, which the caller must release as the interface prescribes.
void ExportArrow(ArrowField field, ArrowSchema& out);
void ExportArrow(ArrowData data, ArrowArray& out);
void ExportArrow(ArrowStream stream, ArrowArrayStream& out);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_ARROW_EXCHANGE_H_
