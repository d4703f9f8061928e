// Channel lets workers exchange messages so that a call either goes on at all of them or fails at
// all of them. An exchange takes these collectives:
//
// 1. Headers, of a fixed size. A header has a digest of the call's description, whether its sender
//    has failed, and the size of its message. It also holds the message, if that is small.
// 2. If a rank has failed, or the ranks are in different calls: each rank's description or error,
//    from which all ranks make their error. Otherwise the messages, unless all were small.
//
// Every call begins with step 1. So ranks that make different calls still post matching
// collectives, learn of their mistake, and are in step again afterwards.

#ifndef LARDER_PS_SHARDED_CHANNEL_H_
#define LARDER_PS_SHARDED_CHANNEL_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/sharded/communicator.h"

namespace larder::ps {

// A hash that is the same in every process.
uint64_t DigestOf(std::string_view bytes);

template <typename T>
std::string_view BytesOf(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

// A message is aligned for any number.
template <typename T>
absl::Span<const T> ValuesIn(std::string_view message) {
  return {reinterpret_cast<const T*>(message.data()), message.size() / sizeof(T)};
}

// Any number of tables share a channel, and its buffers. Hold Lock() from the first exchange of a
// call until its last message has been read; only the constant methods need no lock.
//
// A rank that fails an exchange gets its own error, and the others get that error with the rank.
// FailedPrecondition if the ranks are in different calls. Once the communicator has failed, every
// exchange is Unavailable.
class Channel {
 public:
  // A message from each rank. They are valid until the next exchange.
  using Messages = absl::Span<const std::string_view>;

  // What this rank has done so far. Bytes for the rank itself are not counted.
  struct Traffic {
    int64_t collectives = 0;
    int64_t sent_bytes = 0;
  };

  explicit Channel(std::unique_ptr<Communicator> communicator);
  ~Channel();

  size_t rank() const { return communicator_->rank(); }
  size_t size() const { return communicator_->size(); }
  Traffic traffic() const { return {collectives_, sent_bytes_}; }

  std::unique_lock<std::mutex> Lock() { return std::unique_lock(mutex_); }

  // Returns room for a message of the given size to each rank. Received messages stay valid.
  std::vector<std::byte*> Compose(absl::Span<const size_t> sizes);

  // Sends the composed messages, unless `own` is an error. `call` must be equal on all ranks, and
  // reads like "a lookup in table 'items'".
  absl::StatusOr<Messages> Send(std::string_view call, const absl::Status& own);

  // Like Send, in a single collective, for answers whose sizes the receivers know. Compose must
  // have been called even if `own` is an error.
  absl::StatusOr<Messages> Reply(std::string_view call, const absl::Status& own,
                                 absl::Span<const size_t> expected);

  // Sends the same message to every rank.
  absl::StatusOr<Messages> Gather(std::string_view call, const absl::Status& own,
                                  std::string_view message);

  absl::Status Agree(std::string_view call, const absl::Status& own) {
    return Gather(call, own, "").status();
  }

  // Fails the call that the other ranks are making, whichever it is.
  void Fail(const absl::Status& error);

  // Frees the buffers, and with them the received messages. Call it after a rare, large exchange.
  void Trim();

  // Returns a number for a new user of the channel, which is the same on all ranks.
  int64_t NewNumber() { return ++numbers_; }

  // Whether this rank is working alone, while the others answer it. See ShardedTables::Lead.
  bool leads() const { return leads_; }
  void set_leads(bool leads) { leads_ = leads; }

 private:
  struct Header;
  struct Report;

  // Each rank's part is a word that is 1 if the sender has failed, and then the padded message.
  class Parts {
   public:
    void Resize(absl::Span<const size_t> message_sizes);
    Communicator::Buffer buffer() const;
    uint64_t& failed(size_t rank) const { return words_[starts_[rank]]; }
    std::byte* message(size_t rank) const {
      return reinterpret_cast<std::byte*>(&failed(rank) + 1);
    }
    size_t message_size(size_t rank) const { return message_sizes_[rank]; }

   private:
    std::unique_ptr<uint64_t[]> words_;
    size_t capacity_ = 0;
    std::vector<size_t> starts_;
    std::vector<size_t> sizes_;
    std::vector<size_t> message_sizes_;
  };

  absl::Status AllToAll(std::string_view call, Communicator::Buffer send,
                        Communicator::Buffer receive);
  // `records` has one to send to each rank, and then room for one from each.
  template <typename Record>
  absl::Status SwapRecords(std::string_view call, std::vector<Record>& records);
  // Takes step 2 for an exchange that has gone wrong, and returns the error.
  absl::Status Explain(std::string_view call, const absl::Status& own);

  std::mutex mutex_;
  std::vector<Header> headers_;
  std::vector<Report> reports_;
  Parts outgoing_;
  Parts incoming_;
  std::vector<std::string_view> messages_;
  absl::Status lost_;
  // The buffers of the collective that failed, which nothing else may touch.
  std::vector<Parts> abandoned_;
  int64_t numbers_ = 0;
  std::atomic<bool> leads_ = false;
  std::atomic<int64_t> collectives_ = 0;
  std::atomic<int64_t> sent_bytes_ = 0;
  // It comes last, so that it is destroyed before the buffers.
  const std::unique_ptr<Communicator> communicator_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_SHARDED_CHANNEL_H_
