// The head of a pipeline, where requests enter and end. It limits the requests in flight, sends
// each request into the first queues, enforces deadlines and calls each request's Done callback.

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

// Gives each request a transaction id, and holds the request until the queues have room. A request
// ends exactly once, because only the thread that removes its entry calls its Done. Thread-safe.
// The queues must meet FanOut's requirements.
class Head {
 public:
  enum class WhenFull : uint8_t { kRefuse, kWait };

  Head(std::vector<QueueBinding> outputs, int64_t max_in_flight);

  // Fails as Pipeline::Submit does or, with kWait, with DeadlineExceeded if no room appears in
  // time.
  absl::StatusOr<TransactionId> Admit(Request request, Done done, WhenFull when_full);

  // Calls the request's Done with `response`. Does nothing if the request has already ended.
  void End(TransactionId transaction, Response response);

  // Admits no more requests, and sends the end of the stream after the last request.
  void Close();
  // Call this once the end of the stream has passed through the pipeline. Ends overdue requests
  // with DeadlineExceeded. No other request should remain, but any that does ends with Aborted, so
  // that no caller waits for ever. Only one thread may call this.
  void EndRemaining();

  int64_t in_flight() const;

 private:
  struct Entry {
    Request request;  // The inputs are moved out when the request is sent.
    Done done;
    std::stop_source abandon;
    Clock::time_point admitted = Clock::now();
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
