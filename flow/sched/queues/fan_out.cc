#include "flow/sched/queues/fan_out.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace larder::sched {

FanOut::FanOut(Source source, std::vector<Tap> outputs)
    : source_(std::move(source)), outputs_(std::move(outputs)), strand_([this] { Work(); }) {
  std::erase_if(outputs_, [](const Tap& output) { return output.queue == nullptr; });
  for (const Tap& output : outputs_) output.queue->SetWriter([this] { Poke(); });
}

FanOut::~FanOut() {
  for (const Tap& output : outputs_) output.queue->SetWriter(nullptr);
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

bool FanOut::Send(const Tap& output) {
  // The last queue takes the message itself if it wants all of it, as a lone model's queues do.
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
