// Test helpers that hold a table's records in a plain map, and copy such maps to and from stores.

#ifndef LARDER_PS_TESTING_RECORDS_H_
#define LARDER_PS_TESTING_RECORDS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/testing/temp_folder.h"
#include "ps/store/file_store.h"
#include "ps/store/row_store.h"

namespace larder::ps {

using Records = std::map<int64_t, std::string>;

// `schema.rows` records of random finite values. A keyed table's ids span all of int64, and include
// both ends.
Records RandomRecords(const TableSchema& schema, uint64_t seed);

std::vector<int64_t> IdsOf(const Records& records);

// Returns the records of the ids that the store has.
absl::StatusOr<Records> ReadRecords(RowStore& store, absl::Span<const int64_t> ids);
// AlreadyExists if the scan repeats an id.
absl::StatusOr<Records> ScanRecords(RowStore& store);
absl::Status WriteRecords(RowStore& store, Records records);

// These two make dense tables. The file is named after the table, and its rows start at an odd
// offset.
std::shared_ptr<RowStore> RecordsInMemory(const TableSchema& schema, const Records& records);
absl::StatusOr<std::shared_ptr<RowStore>> RecordsInFile(const TempFolder& folder,
                                                        const TableSchema& schema,
                                                        const Records& records,
                                                        const FileStoreOptions& options = {});

}  // namespace larder::ps

#endif  // LARDER_PS_TESTING_RECORDS_H_
