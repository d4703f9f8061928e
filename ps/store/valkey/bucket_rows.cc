#include "ps/store/valkey/bucket_rows.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/numbers/hash.h"
#include "base/status.h"

namespace larder::ps::valkey {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMarker = "=";
// Runs of 16 ids share a bucket, so that a table is copied in few commands.
constexpr int kRunBits = 4;

// Writes a bucket's row count into its marker. The script must not recreate an evicted bucket.
constexpr std::string_view kSealScript = R"lua(
if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 0 then return 0 end
redis.call('HSET', KEYS[1], ARGV[1], string.format('%d', redis.call('HLEN', KEYS[1]) - 1))
return 1
)lua";

absl::Status ExpectMarked(size_t /*command*/, Reply marked) {
  return marked.integer() == 1 ? absl::OkStatus() : RowsLost();
}

}  // namespace

BucketRows::BucketRows(TableSchema schema, std::shared_ptr<Client> client, std::string prefix,
                       uint64_t bucket_count, Check check)
    : TableRows(std::move(schema), std::move(client), std::move(prefix), bucket_count),
      check_(check) {}

absl::Span<const size_t> BucketRows::Grouping::RowsOf(size_t command) const {
  return absl::MakeSpan(rows).subspan(starts[command], starts[command + 1] - starts[command]);
}

BucketRows::Grouping BucketRows::Group(absl::Span<const RowRef> rows, bool to_write) const {
  std::vector<std::pair<uint64_t, size_t>> by_bucket;
  by_bucket.reserve(rows.size());
  for (size_t i = 0; i < rows.size(); ++i)
    by_bucket.emplace_back(Mix(static_cast<uint64_t>(rows[i].id) >> kRunBits) % key_count(), i);
  std::ranges::sort(by_bucket);

  Grouping grouping{.starts = {0}};
  std::vector<std::string_view> words;
  for (auto next = by_bucket.begin(); next != by_bucket.end();) {
    const uint64_t bucket = next->first;
    words = {to_write ? "HSET" : "HMGET", ""};
    if (!to_write) words.push_back(kMarker);
    for (; next != by_bucket.end() && next->first == bucket; ++next) {
      const RowRef& row = rows[next->second];
      grouping.rows.push_back(next->second);
      words.emplace_back(reinterpret_cast<const char*>(&row.id), sizeof(row.id));
      if (to_write)
        words.emplace_back(reinterpret_cast<const char*>(row.data), schema().record_size());
    }
    AddCommand(grouping.commands, bucket, absl::MakeSpan(words));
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
    std::array<std::string_view, 2> words = {"HLEN"};
    AddCommand(grouping.commands, grouping.buckets[i], absl::MakeSpan(words));
  }
  // The first `reads` entries are the row counts that the buckets' markers state. Any further
  // entries are the buckets' actual row counts.
  std::vector<int64_t> counts(grouping.commands.size());
  LARDER_RETURN_IF_ERROR(client().Run(grouping.commands, [&](size_t command, Reply reply) {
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
  return client().Run(Group(rows, /*to_write=*/true).commands);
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
  for (uint64_t bucket = 0; bucket < key_count(); ++bucket) {
    block.clear();
    std::array<std::string_view, 2> words = {"HGETALL"};
    KeyCommands list;
    AddCommand(list, bucket, absl::MakeSpan(words));
    LARDER_RETURN_IF_ERROR(client().Run(list, collect));
    if (!block.empty()) LARDER_RETURN_IF_ERROR(visit(block));
  }
  return absl::OkStatus();
}

absl::Status BucketRows::Create() { return ForEachKey({"HSET"}, {kMarker, ""}); }

absl::Status BucketRows::Seal() {
  return ForEachKey({"EVAL", kSealScript, "1"}, {kMarker}, ExpectMarked);
}

absl::StatusOr<int64_t> BucketRows::Count() {
  LARDER_RETURN_IF_ERROR(ForEachKey({"HEXISTS"}, {kMarker}, ExpectMarked));
  int64_t count = 0;
  LARDER_RETURN_IF_ERROR(ForEachKey({"HLEN"}, {}, [&](size_t, Reply fields) {
    count += fields.integer() - 1;
    return absl::OkStatus();
  }));
  return count;
}

}  // namespace larder::ps::valkey
