// A list is stored as its length and then its ids, cut into records of kWordsPerRecord numbers. A
// record's key is the step times kRecordsPerStep, plus the record's position in the list.
// Checkpoints have this layout, so it must not change.

#include "flow/model/train/tables/step_log.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/numbers/rounding.h"
#include "base/status.h"

namespace larder::train {
namespace {

constexpr int64_t kWordsPerRecord = 64;
// Enough for the 2^30 ids that a step takes at most.
constexpr int64_t kRecordsPerStep = int64_t{1} << 25;

// Sizes `words` for a list of `count` ids, and returns its records.
std::vector<ps::RowRef> RecordsOf(int64_t step, size_t count, std::vector<int64_t>& words) {
  words.resize(RoundUp(count + 1, kWordsPerRecord));
  std::vector<ps::RowRef> records(words.size() / kWordsPerRecord);
  for (int64_t i = 0; i < std::ssize(records); ++i) {
    records[i] = {step * kRecordsPerStep + i,
                  reinterpret_cast<std::byte*>(&words[i * kWordsPerRecord])};
  }
  return records;
}

}  // namespace

ps::TableSchema StepLog::SchemaNamed(std::string name) {
  return {.name = std::move(name), .width = kWordsPerRecord, .type = DType::kInt64, .keyed = true};
}

absl::Status StepLog::Write(int64_t step, absl::Span<const int64_t> ids) {
  if (ids.empty()) return absl::OkStatus();
  std::vector<int64_t> words;
  const std::vector<ps::RowRef> records = RecordsOf(step, ids.size(), words);
  words[0] = std::ssize(ids);
  std::ranges::copy(ids, words.begin() + 1);
  return overlay_.changes(table_)->Write(records);
}

absl::StatusOr<std::vector<int64_t>> StepLog::Read(int64_t step) const {
  ps::RowStore& store = *overlay_.changes(table_);
  std::vector<int64_t> words;
  std::vector<ps::RowRef> records = RecordsOf(step, 0, words);
  LARDER_RETURN_IF_ERROR(store.Read(absl::MakeSpan(records)));
  if (!records[0].found) return std::vector<int64_t>();
  const int64_t count = words[0];
  records = RecordsOf(step, count, words);
  LARDER_RETURN_IF_ERROR(store.Read(absl::MakeSpan(records)));
  if (!std::ranges::all_of(records, &ps::RowRef::found))
    return absl::DataLossError(absl::StrCat("the ids of step ", step, " are incomplete"));
  return std::vector(words.begin() + 1, words.begin() + 1 + count);
}

absl::Status StepLog::Erase(int64_t step, size_t count) {
  if (count == 0) return absl::OkStatus();
  std::vector<int64_t> words;
  std::vector<int64_t> keys;
  for (const ps::RowRef& record : RecordsOf(step, count, words)) keys.push_back(record.id);
  return overlay_.Erase(table_, keys);
}

}  // namespace larder::train
