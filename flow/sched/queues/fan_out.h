// Writing several queues as one.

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

// Takes messages from a source and gives each queue its share of their tensors, on whichever thread
// pops or pokes. While a queue is full, nothing more is taken; a closed one is skipped.
// Thread-safe. The queues outlive it, and are not in use while it is made or destroyed.
class FanOut {
 public:
  // Called one at a time. If it has nothing, it calls Poke once it has.
  using Source = std::function<std::optional<Message>()>;

  FanOut(Source source, std::vector<Tap> outputs);
  ~FanOut();

  void Poke() { strand_.Poke(); }

 private:
  void Work();
  bool Send(const Tap& output);

  const Source source_;
  std::vector<Tap> outputs_;
  std::optional<Message> current_;
  size_t sent_ = 0;  // How many outputs have the current message.
  Strand strand_;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_QUEUES_FAN_OUT_H_
