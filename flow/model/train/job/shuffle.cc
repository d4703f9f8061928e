#include "flow/model/train/job/shuffle.h"

#include <algorithm>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"
#include "flow/model/train/job/row_codec.h"

namespace larder {
namespace {

// The bytes that a std::string and its allocation take, beyond the contents.
constexpr int64_t kRowOverhead = 48;

int64_t CostOf(const std::string& row) { return std::ssize(row) + kRowOverhead; }

class ShuffledSource final : public BatchSource {
 public:
  ShuffledSource(std::unique_ptr<BatchSource> source, const Signature& signature,
                 int64_t batch_size, const ShuffleOptions& options, int64_t epoch)
      : BatchSource(source->info()),
        source_(std::move(source)),
        codec_(signature),
        batch_size_(batch_size),
        limit_(std::max<int64_t>(options.buffer_bytes, 1)) {
    std::seed_seq seeds{options.seed, options.seed >> 32, static_cast<uint64_t>(epoch)};
    random_.seed(seeds);
  }

  absl::StatusOr<std::optional<Batch>> Next() override {
    while (true) {
      LARDER_RETURN_IF_ERROR(Refill());
      if (buffer_.empty()) break;
      const auto group = Draw();
      if (std::ssize(group->second) == batch_size_) return Emit(group);
      if (groups_.size() > 1 && waiting_bytes_ > limit_ / 2) {
        return Emit(std::ranges::max_element(groups_, {},
                                             [](const auto& each) { return each.second.size(); }));
      }
    }
    if (groups_.empty()) return std::nullopt;
    return Emit(std::next(groups_.begin(), static_cast<int64_t>(random_() % groups_.size())));
  }

 private:
  // By RowCodec::ShapeOf.
  using Groups = std::map<std::string, std::vector<std::string>, std::less<>>;

  absl::Status Refill() {
    while (!at_end_ && buffered_bytes_ < limit_) {
      LARDER_ASSIGN_OR_RETURN(const std::optional<Batch> batch, source_->Next());
      at_end_ = !batch.has_value();
      if (at_end_) break;
      const size_t before = buffer_.size();
      LARDER_RETURN_IF_ERROR(Annotate(codec_.Split(*batch, buffer_), name()));
      for (size_t i = before; i < buffer_.size(); ++i) buffered_bytes_ += CostOf(buffer_[i]);
    }
    return absl::OkStatus();
  }

  // Moves a random row from the buffer to its group. It avoids the standard distributions, whose
  // results differ between standard libraries.
  Groups::iterator Draw() {
    std::swap(buffer_[random_() % buffer_.size()], buffer_.back());
    std::string row = std::move(buffer_.back());
    buffer_.pop_back();
    buffered_bytes_ -= CostOf(row);
    waiting_bytes_ += CostOf(row);
    const auto group = groups_.try_emplace(std::string(codec_.ShapeOf(row))).first;
    group->second.push_back(std::move(row));
    return group;
  }

  absl::StatusOr<std::optional<Batch>> Emit(Groups::iterator group) {
    const std::vector<std::string> rows = std::move(group->second);
    groups_.erase(group);
    for (const std::string& row : rows) waiting_bytes_ -= CostOf(row);
    LARDER_ASSIGN_OR_RETURN(Batch batch, codec_.Join(rows));
    return batch;
  }

  const std::unique_ptr<BatchSource> source_;
  RowCodec codec_;
  const int64_t batch_size_;
  const int64_t limit_;
  std::mt19937_64 random_;
  std::vector<std::string> buffer_;
  int64_t buffered_bytes_ = 0;
  Groups groups_;
  int64_t waiting_bytes_ = 0;
  bool at_end_ = false;
};

}  // namespace

std::unique_ptr<BatchSource> Shuffle(std::unique_ptr<BatchSource> source,
                                     const Signature& signature, int64_t batch_size,
                                     const ShuffleOptions& options, int64_t epoch) {
  return std::make_unique<ShuffledSource>(std::move(source), signature, batch_size, options, epoch);
}

}  // namespace larder
