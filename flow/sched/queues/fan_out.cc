#include "flow/sched/queues/fan_out.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace larder::sched {

FanOut::FanOut(Source source, std::vector<QueueBinding> outputs)
    : source_(std::move(source)), outputs_(std::move(outputs)), strand_([this] { Work(); }) {
  std::erase_if(outputs_, [](const QueueBinding& output) { return output.queue == nullptr; });
  for (const QueueBinding& output : outputs_) output.queue->SetWriter([this] { Wake(); });
}

FanOut::~FanOut() {
  for (const QueueBinding& output : outputs_) output.queue->SetWriter(nullptr);
}

void FanOut::Work() {
  while (current_.has_value() || (current_ = source_()).has_value()) {
    for (; sent_ < outputs_.size() && !current_->abandoned.stop_requested(); ++sent_) {
      if (!Send(outputs_[sent_])) return;
    }
    current_.reset();
    sent_ = 0;
  }
}

bool FanOut::Send(const QueueBinding& output) {
  // If the last queue carries all the tensors in order, as in a pipeline of one model, the message
  // is moved there and not copied.
  const auto all = std::views::iota(0, static_cast<int>(current_->tensors.size()));
  if (&output == &outputs_.back() && std::ranges::equal(output.positions, all)) {
    return output.queue->TryPush(*current_) != PushResult::kFull;
  }
  Message part = current_->With({});
  part.status = current_->status;
  part.end_of_stream = current_->end_of_stream;
  if (part.status.ok() && !part.end_of_stream) {
    part.tensors.reserve(output.positions.size());
    for (const int position : output.positions) part.tensors.push_back(current_->tensors[position]);
  }
  return output.queue->TryPush(part) != PushResult::kFull;
}

}  // namespace larder::sched
