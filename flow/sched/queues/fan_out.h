// The output side of a stage. A FanOut takes messages from a source, and pushes to each of several
// queues the tensors that the queue carries.

#ifndef LARDER_FLOW_SCHED_QUEUES_FAN_OUT_H_
#define LARDER_FLOW_SCHED_QUEUES_FAN_OUT_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "flow/sched/message.h"
#include "flow/sched/queues/queue.h"
#include "flow/sched/queues/strand.h"

namespace larder::sched {

// The work runs on whichever thread pops from a queue or calls Wake. While any queue is full, no
// more messages are taken from the source. A closed queue is skipped.
//
// Thread-safe. The queues must outlive the FanOut, and must not be in use while it is constructed
// or destroyed.
class FanOut {
 public:
  // Returns the next message, and is never called concurrently. A source that has returned nothing
  // must call Wake once it has a message.
  using Source = std::function<std::optional<Message>()>;

  FanOut(Source source, std::vector<QueueBinding> outputs);
  ~FanOut();

  void Wake() { strand_.Wake(); }

 private:
  void Work();
  bool Send(const QueueBinding& output);

  const Source source_;
  std::vector<QueueBinding> outputs_;
  std::optional<Message> current_;
  size_t sent_ = 0;  // How many outputs have the current message.
  Strand strand_;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_QUEUES_FAN_OUT_H_
