// Communicator is all that sharded tables need of a cluster: one collective, which a framework such
// as torch.distributed supplies.

#ifndef LARDER_PS_SHARDED_COMMUNICATOR_H_
#define LARDER_PS_SHARDED_COMMUNICATOR_H_

#include <cstddef>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"

namespace larder::ps {

// Connects `size()` workers, whose ranks count from 0. It is given one call at a time.
class Communicator {
 public:
  // The bytes for or from each rank, end to end, and how many those are for each rank.
  struct Buffer {
    absl::Span<std::byte> bytes;
    absl::Span<const size_t> sizes;
  };

  virtual ~Communicator() = default;

  virtual size_t rank() const = 0;
  virtual size_t size() const = 0;

  // Sends each rank its part of `send`, and fills `receive`. All ranks call it, with sizes that
  // agree. It must fail if a rank has died. `call` describes the caller's work, for messages.
  //
  // After a failure it is not called again, and may use the buffers until it is destroyed.
  virtual absl::Status AllToAll(std::string_view call, Buffer send, Buffer receive) = 0;
};

}  // namespace larder::ps

#endif  // LARDER_PS_SHARDED_COMMUNICATOR_H_
