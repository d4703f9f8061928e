#include "flow/sched/queues/fan_in.h"

#include <algorithm>
#include <utility>

namespace larder::sched {
namespace {

std::vector<Aligner::Input> AlignerInputs(const std::vector<QueueBinding>& bindings) {
  std::vector<Aligner::Input> inputs;
  for (const QueueBinding& binding : bindings)
    inputs.push_back({binding.queue->options().name, binding.positions});
  return inputs;
}

}  // namespace

FanIn::FanIn(std::string error_prefix, std::vector<QueueBinding> inputs, const Alignment& alignment,
             Sinks sinks)
    : inputs_(std::move(inputs)),
      offer_(std::move(sinks.offer)),
      aligner_(std::move(error_prefix), AlignerInputs(inputs_), alignment,
               {.pass =
                    [this](Message message) {
                      // An error needs no replica, so it goes ahead of the messages that wait for a
                      // replica.
                      const auto place = message.status.ok() ? ready_.end() : ready_.begin();
                      ready_.insert(place, std::move(message));
                    },
                .drop = std::move(sinks.drop)}),
      ended_(inputs_.size()),
      strand_([this] { Work(); }) {
  if (inputs_.size() > 1) alarm_.emplace([this] { Wake(); });
  for (const QueueBinding& input : inputs_) input.queue->SetReader([this] { Wake(); });
}

FanIn::~FanIn() {
  StopTimer();
  for (const QueueBinding& input : inputs_) input.queue->SetReader(nullptr);
}

void FanIn::StopTimer() {
  if (alarm_.has_value()) alarm_->Stop();
}

void FanIn::Work() {
  do {
    if (alarm_.has_value()) Expire();
  } while (OfferAllReady() && ReadOneFromEach());
  if (alarm_.has_value()) alarm_->FireBy(aligner_.next_expiry());
}

void FanIn::Expire() {
  const Clock::time_point now = Clock::now();
  // A part that is still in its queue, because the sink is slow, has arrived in time. Such parts
  // are added before any group expires.
  for (int i = 0; i < std::ssize(inputs_) && aligner_.next_expiry() <= now; ++i) {
    const auto is_awaited = [&](const Message& part) {
      return !part.end_of_stream && aligner_.HasGroupFor(part);
    };
    while (std::optional<Message> part = inputs_[i].queue->TryPopFirst(is_awaited))
      aligner_.Add(i, *std::move(part), now);
  }
  aligner_.Expire(now);
}

bool FanIn::OfferAllReady() {
  for (; !ready_.empty(); ready_.pop_front()) {
    if (!ready_.front().abandoned.stop_requested() && !offer_(ready_.front())) return false;
  }
  return true;
}

bool FanIn::ReadOneFromEach() {
  bool read = false;
  for (int i = 0; i < std::ssize(inputs_); ++i) {
    if (ended_[i]) continue;
    std::optional<Message> message = inputs_[i].queue->TryPop();
    ended_[i] = message.has_value() ? message->end_of_stream : inputs_[i].queue->IsClosedAndEmpty();
    read |= message.has_value() || ended_[i];
    if (message.has_value() && !ended_[i]) aligner_.Add(i, *std::move(message), Clock::now());
  }
  if (read && std::find(ended_.begin(), ended_.end(), false) == ended_.end()) {
    aligner_.Flush();
    ready_.push_back({.end_of_stream = true});
  }
  return read;
}

}  // namespace larder::sched
