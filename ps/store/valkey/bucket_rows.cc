#include "ps/store/valkey/bucket_rows.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/numbers/hash.h"
#include "base/status.h"
#include "ps/store/generations/layer.h"

namespace larder::ps::valkey {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMarker = "=";
// Small enough that listing or migrating a bucket does not hold up its server.
constexpr int64_t kBucketBytes = int64_t{256} << 10;
constexpr int64_t kMinBuckets = 16;
constexpr int64_t kMaxBuckets = int64_t{1} << 26;
// Runs of 16 ids share a bucket, so that a table is copied in few commands.
constexpr int kRunBits = 4;
constexpr uint64_t kBucketsPerCall = 4096;

// Writes a bucket's row count into its marker. The script must not recreate an evicted bucket.
constexpr std::string_view kSealScript = R"lua(
if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 0 then return 0 end
redis.call('HSET', KEYS[1], ARGV[1], string.format('%d', redis.call('HLEN', KEYS[1]) - 1))
return 1
)lua";

std::string NoteKey(size_t table) { return absl::StrCat("store.buckets.", table); }

absl::Status RowsLost() {
  return absl::DataLossError(
      "its rows are gone: it was dropped, or the server evicted or lost them");
}

absl::Status Accept(size_t /*command*/, Reply /*reply*/) { return absl::OkStatus(); }

absl::Status ExpectMarked(size_t /*command*/, Reply marked) {
  return marked.integer() == 1 ? absl::OkStatus() : RowsLost();
}

}  // namespace

std::string KeyPrefix(const Generation& generation) {
  return absl::StrCat("larder:", generation.name(), ":", absl::Hex(generation.stamp), ":");
}

void PlanBuckets(Generation& generation) {
  const std::vector<TableSchema> tables = StoredTables(generation);
  for (size_t i = 0; i < tables.size(); ++i) {
    const int64_t bytes = tables[i].byte_size() + tables[i].rows * int64_t{sizeof(int64_t)};
    generation.spec.notes[NoteKey(i)] =
        absl::StrCat(std::clamp(bytes / kBucketBytes, kMinBuckets, kMaxBuckets));
  }
}

absl::StatusOr<std::vector<std::shared_ptr<BucketRows>>> BucketRows::Of(
    const Generation& generation, const std::shared_ptr<Client>& client) {
  std::vector<std::shared_ptr<BucketRows>> tables;
  const std::vector<TableSchema> schemas = StoredTables(generation);
  Check check = Check::kExists;
  if (generation.published) check = generation.layer_count() > 0 ? Check::kWhole : Check::kSealed;
  for (size_t i = 0; i < schemas.size(); ++i) {
    const auto note = generation.spec.notes.find(NoteKey(i));
    int64_t count = 0;
    if (note == generation.spec.notes.end() || !absl::SimpleAtoi(note->second, &count) ||
        count < 1 || count > kMaxBuckets) {
      return absl::DataLossError("its manifest does not say where the rows are");
    }
    tables.push_back(std::make_shared<BucketRows>(
        schemas[i], client, absl::StrCat(KeyPrefix(generation), i, ":"), count, check));
  }
  return tables;
}

BucketRows::BucketRows(TableSchema schema, std::shared_ptr<Client> client, std::string prefix,
                       uint64_t bucket_count, Check check)
    : RowStore(std::move(schema)),
      client_(std::move(client)),
      prefix_(std::move(prefix)),
      bucket_count_(bucket_count),
      check_(check) {}

std::string BucketRows::KeyOf(uint64_t bucket) const { return absl::StrCat(prefix_, bucket); }

absl::Span<const size_t> BucketRows::Grouping::RowsOf(size_t command) const {
  return absl::MakeSpan(rows).subspan(starts[command], starts[command + 1] - starts[command]);
}

BucketRows::Grouping BucketRows::Group(absl::Span<const RowRef> rows, bool to_write) const {
  std::vector<std::pair<uint64_t, size_t>> by_bucket;
  by_bucket.reserve(rows.size());
  for (size_t i = 0; i < rows.size(); ++i)
    by_bucket.emplace_back(Mix(static_cast<uint64_t>(rows[i].id) >> kRunBits) % bucket_count_, i);
  std::ranges::sort(by_bucket);

  Grouping grouping{.starts = {0}};
  std::vector<std::string_view> words;
  for (auto next = by_bucket.begin(); next != by_bucket.end();) {
    const uint64_t bucket = next->first;
    const std::string key = KeyOf(bucket);
    words = {to_write ? "HSET" : "HMGET", key};
    if (!to_write) words.push_back(kMarker);
    for (; next != by_bucket.end() && next->first == bucket; ++next) {
      const RowRef& row = rows[next->second];
      grouping.rows.push_back(next->second);
      words.emplace_back(reinterpret_cast<const char*>(&row.id), sizeof(row.id));
      if (to_write)
        words.emplace_back(reinterpret_cast<const char*>(row.data), schema().record_size());
    }
    grouping.commands.emplace_back(key, words);
    grouping.buckets.push_back(bucket);
    grouping.starts.push_back(grouping.rows.size());
  }
  return grouping;
}

absl::Status BucketRows::CopyRecord(Reply record, const RowRef& row) const {
  if (record.text().size() != schema().record_size()) {
    return absl::DataLossError(absl::StrCat("row ", row.id, " has ", record.text().size(),
                                            " bytes, not ", schema().record_size()));
  }
  std::ranges::copy(record.text(), reinterpret_cast<char*>(row.data));
  return absl::OkStatus();
}

absl::StatusOr<int64_t> BucketRows::ReadMarker(Reply marker) const {
  int64_t count = 0;
  if (marker.is_nil() || (check_ != Check::kExists && !absl::SimpleAtoi(marker.text(), &count)))
    return RowsLost();
  return count;
}

absl::Status BucketRows::Read(absl::Span<RowRef> rows) {
  Grouping grouping = Group(rows, /*to_write=*/false);
  const size_t reads = grouping.commands.size();
  for (size_t i = 0; i < reads && check_ == Check::kWhole; ++i) {
    const std::string key = KeyOf(grouping.buckets[i]);
    grouping.commands.push_back(KeyCommand(key, {"HLEN", key}));
  }
  // The first `reads` entries are the row counts that the buckets' markers state. Any further
  // entries are the buckets' actual row counts.
  std::vector<int64_t> counts(grouping.commands.size());
  LARDER_RETURN_IF_ERROR(client_->Run(grouping.commands, [&](size_t command, Reply reply) {
    if (command >= reads) {
      counts[command] = reply.integer() - 1;
      return absl::OkStatus();
    }
    const absl::Span<const size_t> asked = grouping.RowsOf(command);
    if (reply.size() != asked.size() + 1) return RowsLost();
    LARDER_ASSIGN_OR_RETURN(counts[command], ReadMarker(reply[0]));
    for (size_t i = 0; i < asked.size(); ++i) {
      RowRef& row = rows[asked[i]];
      row.found = !reply[i + 1].is_nil();
      if (row.found) LARDER_RETURN_IF_ERROR(CopyRecord(reply[i + 1], row));
    }
    return absl::OkStatus();
  }));
  for (size_t i = reads; i < counts.size(); ++i) {
    if (counts[i] != counts[i - reads]) return RowsLost();
  }
  return absl::OkStatus();
}

absl::Status BucketRows::Write(absl::Span<const RowRef> rows) {
  LARDER_RETURN_IF_ERROR(CheckIds(rows));
  return client_->Run(Group(rows, /*to_write=*/true).commands);
}

absl::Status BucketRows::Scan(Visit visit) {
  if (!schema().keyed) return RowStore::Scan(visit);
  const size_t size = schema().record_size();
  std::vector<std::byte> records;
  std::vector<RowRef> block;
  const auto collect = [&](size_t, Reply fields) {
    records.resize(fields.size() / 2 * size);
    bool marked = false;
    for (size_t i = 0; i + 1 < fields.size(); i += 2) {
      const std::string_view field = fields[i].text();
      marked |= field == kMarker;
      if (field.size() != sizeof(int64_t)) continue;
      RowRef& row = block.emplace_back(RowRef{0, records.data() + block.size() * size, true});
      std::memcpy(&row.id, field.data(), sizeof(row.id));
      LARDER_RETURN_IF_ERROR(CopyRecord(fields[i + 1], row));
    }
    return marked ? absl::OkStatus() : RowsLost();
  };
  for (uint64_t bucket = 0; bucket < bucket_count_; ++bucket) {
    block.clear();
    const std::string key = KeyOf(bucket);
    LARDER_RETURN_IF_ERROR(client_->Run({KeyCommand(key, {"HGETALL", key})}, collect));
    if (!block.empty()) LARDER_RETURN_IF_ERROR(visit(block));
  }
  return absl::OkStatus();
}

absl::Status BucketRows::ForEachBucket(absl::Span<const std::string_view> first,
                                       absl::Span<const std::string_view> rest,
                                       Client::OnReply on_reply) {
  std::vector<std::string_view> words(first.begin(), first.end());
  words.emplace_back();
  words.insert(words.end(), rest.begin(), rest.end());
  std::vector<KeyCommand> commands;
  for (uint64_t bucket = 0; bucket < bucket_count_; ++bucket) {
    const std::string key = KeyOf(bucket);
    words[first.size()] = key;
    commands.emplace_back(key, words);
    if (commands.size() == kBucketsPerCall || bucket + 1 == bucket_count_)
      LARDER_RETURN_IF_ERROR(client_->Run(std::exchange(commands, {}), on_reply));
  }
  return absl::OkStatus();
}

absl::Status BucketRows::CreateBuckets() { return ForEachBucket({"HSET"}, {kMarker, ""}, Accept); }

absl::Status BucketRows::SealBuckets() {
  return ForEachBucket({"EVAL", kSealScript, "1"}, {kMarker}, ExpectMarked);
}

absl::Status BucketRows::EraseBuckets() { return ForEachBucket({"UNLINK"}, {}, Accept); }

absl::StatusOr<int64_t> BucketRows::Count() {
  LARDER_RETURN_IF_ERROR(ForEachBucket({"HEXISTS"}, {kMarker}, ExpectMarked));
  int64_t count = 0;
  LARDER_RETURN_IF_ERROR(ForEachBucket({"HLEN"}, {}, [&](size_t, Reply fields) {
    count += fields.integer() - 1;
    return absl::OkStatus();
  }));
  return count;
}

}  // namespace larder::ps::valkey
