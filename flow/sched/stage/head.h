// The stage that admits a pipeline's requests and answers for them.

#ifndef LARDER_FLOW_SCHED_STAGE_HEAD_H_
#define LARDER_FLOW_SCHED_STAGE_HEAD_H_

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/sched/message.h"
#include "flow/sched/queues/alarm.h"
#include "flow/sched/queues/condition.h"
#include "flow/sched/queues/fan_out.h"
#include "flow/sched/queues/queue.h"
#include "flow/sched/request.h"

namespace larder::sched {

// Numbers each request, keeps it until its queues have room, and ends it exactly once: whoever
// removes its entry calls its Done. Thread-safe. The queues are as for FanOut.
class Head {
 public:
  enum class WhenFull : uint8_t { kRefuse, kWait };

  Head(std::vector<Tap> outputs, int64_t max_in_flight);

  // Fails as Pipeline::Submit does, or with DeadlineExceeded while it waits.
  absl::StatusOr<TransactionId> Admit(Request request, Done done, WhenFull when_full);

  // Does nothing if the request has ended.
  void End(TransactionId transaction, Response response);

  // Admits no more, and sends the end of the stream after the last request.
  void Close();
  // For when the stream has ended: whatever is left was lost on the way. One thread may call it.
  void EndTheRest();

  int64_t in_flight() const;

 private:
  struct Entry {
    Request request;  // Its inputs leave when it is sent.
    Done done;
    std::stop_source abandon;
  };

  std::optional<Message> NextToSend();
  void EndOverdue();

  const int64_t max_in_flight_;
  mutable std::mutex mutex_;
  Condition room_;
  std::map<TransactionId, Entry> entries_;
  std::set<std::pair<Deadline, TransactionId>> deadlines_;
  TransactionId last_admitted_ = 0;
  TransactionId last_sent_ = 0;
  bool closed_ = false;
  bool sent_end_ = false;
  FanOut fan_out_;
  Alarm alarm_;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_STAGE_HEAD_H_
