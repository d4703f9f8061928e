#include "ps/sharded/channel.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/numbers/hash.h"
#include "base/status.h"

namespace larder::ps {

struct Channel::Header {
  uint64_t digest = 0;
  uint64_t size = 0;
  uint32_t failed = 0;
  // Whether all of the sender's messages fit in their headers.
  uint32_t all_small = 0;
  std::array<char, 488> message = {};
};

struct Channel::Report {
  std::string_view text() const { return {characters.data(), size}; }

  absl::StatusCode code = absl::StatusCode::kOk;
  uint32_t size = 0;
  std::array<char, 1016> characters = {};
};

uint64_t DigestOf(std::string_view bytes) {
  uint64_t digest = bytes.size();
  for (size_t at = 0; at < bytes.size(); at += sizeof(int64_t)) {
    int64_t word = 0;
    std::memcpy(&word, bytes.data() + at, std::min(sizeof(word), bytes.size() - at));
    digest = HashOf(digest, word);
  }
  return digest;
}

void Channel::Parts::Resize(absl::Span<const size_t> message_sizes) {
  message_sizes_.assign(message_sizes.begin(), message_sizes.end());
  starts_.assign(1, 0);
  sizes_.clear();
  for (const size_t size : message_sizes) {
    const size_t words = 1 + (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
    starts_.push_back(starts_.back() + words);
    sizes_.push_back(words * sizeof(uint64_t));
  }
  if (starts_.back() > capacity_) {
    // Batches vary a little, and new pages are slow to touch.
    const size_t capacity = starts_.back() + starts_.back() / 4;
    words_ = std::make_unique<uint64_t[]>(capacity);
    capacity_ = capacity;
  }
}

Communicator::Buffer Channel::Parts::buffer() const {
  return {{reinterpret_cast<std::byte*>(words_.get()), starts_.back() * sizeof(uint64_t)}, sizes_};
}

Channel::Channel(std::unique_ptr<Communicator> communicator)
    : headers_(2 * communicator->size()),
      reports_(2 * communicator->size()),
      messages_(communicator->size()),
      communicator_(std::move(communicator)) {}

Channel::~Channel() = default;

std::vector<std::byte*> Channel::Compose(absl::Span<const size_t> sizes) {
  outgoing_.Resize(sizes);
  std::vector<std::byte*> messages(size());
  for (size_t to = 0; to < size(); ++to) messages[to] = outgoing_.message(to);
  return messages;
}

absl::StatusOr<Channel::Messages> Channel::Send(std::string_view call, const absl::Status& own) {
  LARDER_RETURN_IF_ERROR(lost_);
  Header common{.digest = DigestOf(call), .failed = !own.ok(), .all_small = own.ok()};
  for (size_t to = 0; to < size() && common.all_small; ++to)
    common.all_small = outgoing_.message_size(to) <= common.message.size();
  for (size_t to = 0; to < size(); ++to) {
    Header& header = headers_[to] = common;
    if (own.ok()) header.size = outgoing_.message_size(to);
    if (common.all_small) std::memcpy(header.message.data(), outgoing_.message(to), header.size);
  }
  LARDER_RETURN_IF_ERROR(SwapRecords(call, headers_));
  bool all_small = true;
  std::vector<size_t> sizes(size());
  for (size_t from = 0; from < size(); ++from) {
    const Header& header = headers_[size() + from];
    if (header.failed || header.digest != common.digest) return Explain(call, own);
    all_small &= header.all_small != 0;
    sizes[from] = header.size;
    messages_[from] = {header.message.data(), header.size};
  }
  if (all_small) return Messages(messages_);
  return Reply(call, own, sizes);
}

absl::StatusOr<Channel::Messages> Channel::Reply(std::string_view call, const absl::Status& own,
                                                 absl::Span<const size_t> expected) {
  for (size_t to = 0; to < size(); ++to) outgoing_.failed(to) = !own.ok();
  incoming_.Resize(expected);
  LARDER_RETURN_IF_ERROR(AllToAll(call, outgoing_.buffer(), incoming_.buffer()));
  for (size_t from = 0; from < size(); ++from) {
    if (incoming_.failed(from)) return Explain(call, own);
    messages_[from] = {reinterpret_cast<const char*>(incoming_.message(from)), expected[from]};
  }
  return Messages(messages_);
}

absl::StatusOr<Channel::Messages> Channel::Gather(std::string_view call, const absl::Status& own,
                                                  std::string_view message) {
  for (std::byte* const room : Compose(std::vector(size(), message.size())))
    std::ranges::copy(message, reinterpret_cast<char*>(room));
  return Send(call, own);
}

void Channel::Fail(const absl::Status& error) {
  // Followers wait for an order, and are in no call.
  if (!leads_) Agree("reporting an error", error).IgnoreError();
}

void Channel::Trim() {
  outgoing_ = Parts();
  incoming_ = Parts();
}

absl::Status Channel::AllToAll(std::string_view call, Communicator::Buffer send,
                               Communicator::Buffer receive) {
  LARDER_RETURN_IF_ERROR(lost_);
  ++collectives_;
  sent_bytes_ += static_cast<int64_t>(send.bytes.size() - send.sizes[rank()]);
  absl::Status status = communicator_->AllToAll(call, send, receive);
  if (status.ok()) return status;
  abandoned_.push_back(std::exchange(outgoing_, Parts()));
  abandoned_.push_back(std::exchange(incoming_, Parts()));
  lost_ = absl::UnavailableError(absl::StrCat("the workers lost touch during ", call,
                                              "; restart the job from its last checkpoint"));
  return status;
}

template <typename Record>
absl::Status Channel::SwapRecords(std::string_view call, std::vector<Record>& records) {
  const std::vector<size_t> sizes(size(), sizeof(Record));
  const size_t half = size() * sizeof(Record);
  auto* const bytes = reinterpret_cast<std::byte*>(records.data());
  return AllToAll(call, {{bytes, half}, sizes}, {{bytes + half, half}, sizes});
}

absl::Status Channel::Explain(std::string_view call, const absl::Status& own) {
  Report mine{.code = own.code()};
  const std::string_view text = own.ok() ? call : own.message();
  mine.size = static_cast<uint32_t>(text.copy(mine.characters.data(), mine.characters.size()));
  std::fill_n(reports_.begin(), size(), mine);
  LARDER_RETURN_IF_ERROR(SwapRecords(call, reports_));
  LARDER_RETURN_IF_ERROR(own);
  const absl::Span<const Report> reports = absl::MakeSpan(reports_).last(size());
  size_t other = 0;
  for (size_t from = 0; from < size(); ++from) {
    const Report& report = reports[from];
    if (report.code != absl::StatusCode::kOk)
      return {report.code, absl::StrCat("rank ", from, ": ", report.text())};
    if (report.text() != reports[0].text()) other = from;
  }
  return absl::FailedPreconditionError(
      absl::StrCat("all ranks must make the same calls on sharded tables, but rank 0 is in ",
                   reports[0].text(), ", and rank ", other, " is in ", reports[other].text()));
}

}  // namespace larder::ps
