#include "flow/sched/queues/aligner.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace larder::sched {
namespace {

constexpr size_t kMaxTombstones = 4096;

}  // namespace

Aligner::Aligner(std::string error_prefix, std::vector<Input> inputs, const Alignment& settings,
                 Sinks sinks)
    : error_prefix_(std::move(error_prefix)),
      inputs_(std::move(inputs)),
      settings_(settings),
      sinks_(std::move(sinks)) {
  for (const Input& input : inputs_) tensor_count_ += input.positions.size();
}

void Aligner::Add(int input, Message message, Clock::time_point now) {
  const auto found = index_.find(KeyOf(message));
  if (message.abandoned.stop_requested()) {
    tombstones_.erase(KeyOf(message));
    if (found != index_.end()) Close(found->second);
    return;
  }
  CheckTensorCount(input, message);
  if (inputs_.size() == 1) {
    if (!message.status.ok() || std::ranges::is_sorted(inputs_[0].positions))
      return sinks_.pass(std::move(message));
    Message joined = message.With(std::vector<Tensor>(tensor_count_));
    Place(input, message, joined);
    return sinks_.pass(std::move(joined));
  }
  if (found == index_.end() && DiscardsAsStraggler(message)) return;

  const auto group = found == index_.end() ? Open(message, now) : found->second;
  if (group->arrived[input]) {
    message.status = MakeError(absl::StatusCode::kInternal,
                               absl::StrCat("queue '", inputs_[input].name, "' sent a part twice"));
  } else {
    group->arrived[input] = true;
    --group->missing;
  }
  if (!message.status.ok()) return sinks_.pass(Close(group).Failed(message.status));
  Place(input, message, group->joined);
  if (group->missing == 0) return sinks_.pass(Close(group));
  if (settings_.max_groups && incomplete_groups() > *settings_.max_groups) MakeRoom();
}

void Aligner::Expire(Clock::time_point now) {
  while (!groups_.empty() &&
         (groups_.front().expiry <= now || groups_.front().joined.abandoned.stop_requested())) {
    GiveUp(groups_.begin(), absl::StatusCode::kDeadlineExceeded,
           absl::StrCat("within ", static_cast<double>(settings_.timeout.count()) / 1000, " ms"));
  }
}

void Aligner::Flush() {
  while (!groups_.empty()) GiveUp(groups_.begin(), absl::StatusCode::kAborted, "before it ended");
}

absl::Status Aligner::MakeError(absl::StatusCode code, std::string_view cause) const {
  return {code, absl::StrCat(error_prefix_, error_prefix_.empty() ? "" : ": ", cause)};
}

void Aligner::CheckTensorCount(int input, Message& message) const {
  const Input& expected = inputs_[input];
  if (!message.status.ok() || message.tensors.size() == expected.positions.size()) return;
  message = message.Failed(
      MakeError(absl::StatusCode::kInvalidArgument,
                absl::StrCat("queue '", expected.name, "' sent ", message.tensors.size(),
                             " tensors, not ", expected.positions.size())));
}

void Aligner::Place(int input, Message& part, Message& joined) const {
  for (size_t i = 0; i < part.tensors.size(); ++i) {
    joined.tensors[inputs_[input].positions[i]] = std::move(part.tensors[i]);
  }
  joined.waiting_since = std::max(joined.waiting_since, part.waiting_since);
  // Branches that fork after a stage each carry that stage's notes, so duplicates are skipped.
  for (Note& note : part.notes) {
    if (std::ranges::count(joined.notes, note) == 0) joined.notes.push_back(std::move(note));
  }
}

bool Aligner::DiscardsAsStraggler(const Message& message) {
  const Key key = KeyOf(message);
  if (const auto tombstone = tombstones_.find(key); tombstone != tombstones_.end()) {
    if (--tombstone->second.missing == 0) tombstones_.erase(tombstone);
    return true;
  }
  if (!forgotten_.has_value() || key > *forgotten_) return false;
  // The message may be the first part of a new group and not a straggler. Its caller would then
  // still be waiting, so it gets an error.
  Reject(message.Failed(MakeError(absl::StatusCode::kAborted, "came too late to be joined")));
  return true;
}

Aligner::Groups::iterator Aligner::Open(const Message& first, Clock::time_point now) {
  const auto group =
      groups_.insert(groups_.end(), {.joined = first.With(std::vector<Tensor>(tensor_count_)),
                                     .arrived = std::vector<bool>(inputs_.size()),
                                     .missing = inputs_.size(),
                                     .expiry = now + settings_.timeout});
  index_.emplace(KeyOf(first), group);
  return group;
}

void Aligner::MakeRoom() {
  const auto unwanted = std::ranges::find_if(
      groups_, [](const Group& group) { return group.joined.abandoned.stop_requested(); });
  GiveUp(unwanted == groups_.end() ? groups_.begin() : unwanted,
         absl::StatusCode::kResourceExhausted,
         absl::StrCat("before more than ", *settings_.max_groups, " groups were waiting"));
}

void Aligner::GiveUp(Groups::iterator group, absl::StatusCode code, std::string_view when) {
  const auto absent = std::find(group->arrived.begin(), group->arrived.end(), false);
  const std::string& name = inputs_[absent - group->arrived.begin()].name;
  const Message joined = Close(group);
  if (joined.abandoned.stop_requested()) return;
  Reject(
      joined.Failed(MakeError(code, absl::StrCat("nothing came from queue '", name, "' ", when))));
}

void Aligner::Reject(Message error) const {
  (settings_.drop && sinks_.drop ? sinks_.drop : sinks_.pass)(std::move(error));
}

Message Aligner::Close(Groups::iterator group) {
  Message joined = std::move(group->joined);
  if (group->missing > 0 && !joined.abandoned.stop_requested()) {
    tombstones_.emplace(KeyOf(joined), Tombstone{group->missing, joined.abandoned});
  }
  index_.erase(KeyOf(joined));
  groups_.erase(group);
  if (tombstones_.size() > kMaxTombstones) {
    const auto oldest = tombstones_.extract(tombstones_.begin());
    // An abandoned request needs no tombstone, because its stragglers carry the stop token.
    if (!oldest.mapped().abandoned.stop_requested()) {
      forgotten_ = std::max(forgotten_.value_or(Key()), oldest.key());
    }
  }
  return joined;
}

}  // namespace larder::sched
