#include "ps/testing/records.h"

#include <algorithm>
#include <limits>
#include <random>

#include "base/status.h"
#include "device/row_format.h"
#include "ps/store/memory_store.h"

namespace larder::ps {
namespace {

std::byte* BytesOf(std::string& text) { return reinterpret_cast<std::byte*>(text.data()); }

std::string Joined(const Records& records) {
  std::string bytes;
  for (const auto& [id, record] : records) bytes += record;
  return bytes;
}

}  // namespace

Records RandomRecords(const TableSchema& schema, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<float> uniform(-1, 1);
  Records records;
  for (int64_t i = 0; i < schema.rows; ++i) {
    const int64_t id = !schema.keyed ? i
                       : i == 0      ? std::numeric_limits<int64_t>::min()
                       : i == 1      ? std::numeric_limits<int64_t>::max()
                                     : static_cast<int64_t>(random());
    std::vector<float> row(schema.width);
    std::vector<float> state(schema.state_width);
    for (float& value : row) value = uniform(random);
    for (float& value : state) value = uniform(random) + 1;
    std::string& record = records[id] = std::string(schema.record_size(), '\0');
    EncodeRow(schema.type, row, BytesOf(record));
    EncodeRow(DType::kFloat32, state, BytesOf(record) + schema.row_size());
  }
  return records;
}

std::vector<int64_t> IdsOf(const Records& records) {
  std::vector<int64_t> ids;
  for (const auto& [id, record] : records) ids.push_back(id);
  return ids;
}

absl::StatusOr<Records> ReadRecords(RowStore& store, absl::Span<const int64_t> ids) {
  const size_t size = store.schema().record_size();
  std::string bytes(ids.size() * size, '?');
  std::vector<RowRef> rows;
  for (const int64_t id : ids)
    rows.push_back({id, BytesOf(bytes) + rows.size() * size, id % 2 == 0});
  LARDER_RETURN_IF_ERROR(store.Read(absl::MakeSpan(rows)));
  Records records;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!rows[i].found) continue;
    const std::string record = bytes.substr(i * size, size);
    if (records.emplace(ids[i], record).first->second != record)
      return absl::InternalError("a repeated id gave two records");
  }
  return records;
}

absl::StatusOr<Records> ScanRecords(RowStore& store) {
  Records records;
  LARDER_RETURN_IF_ERROR(store.Scan([&](absl::Span<const RowRef> block) {
    for (const RowRef& row : block) {
      if (!store.schema().keyed && !records.empty() && row.id < records.rbegin()->first)
        return absl::InternalError("a dense table's ids do not ascend");
      const std::string_view record(reinterpret_cast<const char*>(row.data),
                                    store.schema().record_size());
      if (!records.emplace(row.id, record).second)
        return absl::AlreadyExistsError("an id came twice");
    }
    return absl::OkStatus();
  }));
  return records;
}

absl::Status WriteRecords(RowStore& store, Records records) {
  std::vector<RowRef> rows;
  for (auto& [id, record] : records) rows.push_back({id, BytesOf(record)});
  return store.Write(rows);
}

std::shared_ptr<RowStore> RecordsInMemory(const TableSchema& schema, const Records& records) {
  const auto bytes = std::make_shared<std::string>(Joined(records));
  return OpenMemoryStore(schema, std::shared_ptr<const void>(bytes, bytes->data())).value();
}

absl::StatusOr<std::shared_ptr<RowStore>> RecordsInFile(const TempFolder& folder,
                                                        const TableSchema& schema,
                                                        const Records& records,
                                                        const FileStoreOptions& options) {
  LARDER_ASSIGN_OR_RETURN(File file,
                          File::Open(folder.Write(schema.name, "odd" + Joined(records))));
  return OpenFileStore(schema, std::make_shared<File>(std::move(file)), 3, options);
}

}  // namespace larder::ps
