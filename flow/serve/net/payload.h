// The bytes of an HTTP body or a gRPC message, together with their claim on the server's memory.

#ifndef LARDER_FLOW_SERVE_NET_PAYLOAD_H_
#define LARDER_FLOW_SERVE_NET_PAYLOAD_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "base/memory/memory_budget.h"

namespace larder::serve {

// Not thread-safe.
struct Payload {
  // Makes room for `size` bytes without waiting, and keeps the present ones. Fails as NoRoom does,
  // or with OutOfRange if there could never be room.
  absl::Status Reserve(int64_t size);

  // Replaces compressed bytes, in gzip's or zlib's format, by what they stand for. Fails as Reserve
  // does, with InvalidArgument for damaged bytes, or with OutOfRange past `max_bytes`.
  absl::Status Decompress(int64_t max_bytes);

  MemoryClaim memory;
  std::string bytes;
  bool is_compressed = false;
};

// ResourceExhausted, for a request that may succeed when the server is less busy.
absl::Status NoRoom();

// The message for a step of a request that needs more than `memory` could ever give.
std::string NeverFits(std::string_view step, int64_t bytes, const MemoryBudget& memory);

// Returns the text, which must be under 2 GiB, in gzip's format. Speed comes before size.
std::string Gzip(std::string_view text);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_NET_PAYLOAD_H_
