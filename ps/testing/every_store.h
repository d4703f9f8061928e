// Test fixtures that put tables into every kind of store, for the test suites that run against all
// kinds.

#ifndef LARDER_PS_TESTING_EVERY_STORE_H_
#define LARDER_PS_TESTING_EVERY_STORE_H_

#include <cstdint>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/testing/temp_folder.h"
#include "ps/store/store.h"
#include "ps/testing/records.h"
#include "ps/testing/valkey_server.h"

namespace larder::ps {

enum class ServerKind : uint8_t { kRocksDb, kValkey, kCluster };

void PrintTo(ServerKind server, std::ostream* out);

// An empty store. All kCluster stores share one cluster, which is slow to start, so only one such
// store may exist at a time.
class TestStore {
 public:
  explicit TestStore(ServerKind server);

  // Opens the store independently of earlier calls, as another process would.
  Store Open() const;

 private:
  TempFolder folder_;
  std::unique_ptr<ValkeyServer> valkey_;
  std::string uri_;
};

// One way to store a test's tables.
struct TableStorage {
  enum class Kind : uint8_t {
    kMemory,
    kFile,
    kFileByPread,
    kFileDirect,
    kPublished,
    kUpdated,  // Published, with half its rows in a layer.
    kDraft,
    kFolder,
    kOverlay,  // Over a file, or for keyed tables a published generation.
  };

  bool takes_keys() const { return kind >= Kind::kPublished; }
  bool writes() const { return kind >= Kind::kDraft; }

  Kind kind = Kind::kMemory;
  ServerKind server = ServerKind::kRocksDb;
};

void PrintTo(const TableStorage& storage, std::ostream* out);

std::vector<TableStorage> EveryStorage();
std::vector<TableStorage> WritableStorages();

// Tables with given records, stored as a TableStorage says.
class TestTables {
 public:
  // An overlay's optimizer state must start as zeros. FailedPrecondition if the test's file system
  // has no direct I/O.
  static absl::StatusOr<std::unique_ptr<TestTables>> Create(const TableStorage& storage,
                                                            std::vector<TableSchema> schemas,
                                                            absl::Span<const Records> records);

  const std::vector<std::shared_ptr<RowStore>>& tables() const { return tables_; }
  // Null unless the storage is writable.
  const std::shared_ptr<WritableTables>& writable() const { return writable_; }

  // Closes writable tables and opens them again. The caller must hold no pointers to the tables.
  absl::Status Reopen();
  // Tries to open the tables as a second writer, and returns the result.
  absl::Status OpenAgain() const;

 private:
  TestTables(const TableStorage& storage, std::vector<TableSchema> schemas)
      : storage_(storage), schemas_(std::move(schemas)) {}

  absl::Status Fill(absl::Span<const Records> records);
  absl::StatusOr<std::shared_ptr<RowStore>> MakeBase(size_t table, const Records& records);
  absl::StatusOr<std::shared_ptr<WritableTables>> OpenFolder() const;

  const TableStorage storage_;
  const std::vector<TableSchema> schemas_;
  TempFolder folder_;
  TestStore store_{storage_.server};
  std::vector<std::shared_ptr<RowStore>> bases_;
  std::unique_ptr<Draft> draft_;
  std::shared_ptr<WritableTables> writable_;
  std::vector<std::shared_ptr<RowStore>> tables_;
};

// The records with zeros for their optimizer state.
Records WithoutState(const TableSchema& schema, Records records);

}  // namespace larder::ps

#endif  // LARDER_PS_TESTING_EVERY_STORE_H_
