// Every way to hold tables, for the suites that run over all of them.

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

enum class Server : uint8_t { kRocksDb, kValkey, kCluster };

void PrintTo(Server server, std::ostream* out);

// An empty store. All share one cluster, which is slow to start, so only one may use it at a time.
class TestStore {
 public:
  explicit TestStore(Server server);

  // As another process would.
  Store Open() const;

 private:
  TempFolder folder_;
  std::unique_ptr<ValkeyServer> valkey_;
  std::string uri_;
};

struct Holder {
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
  Server server = Server::kRocksDb;
};

void PrintTo(const Holder& holder, std::ostream* out);

std::vector<Holder> EveryHolder();
std::vector<Holder> WritingHolders();

// Tables with given records, held in one way.
class HeldTables {
 public:
  // An overlay's optimizer state must start as zeros. FailedPrecondition if the test's file system
  // has no direct I/O.
  static absl::StatusOr<std::unique_ptr<HeldTables>> Create(const Holder& holder,
                                                            std::vector<TableSchema> schemas,
                                                            absl::Span<const Records> records);

  const std::vector<std::shared_ptr<RowStore>>& tables() const { return tables_; }
  // Null if the holder does not write.
  const std::shared_ptr<WritableTables>& writable() const { return writable_; }

  // For a holder that writes. Closes the tables, of which no copies may be left, and opens them.
  absl::Status Reopen();
  // What a second writer is told.
  absl::Status OpenAgain() const;

 private:
  HeldTables(const Holder& holder, std::vector<TableSchema> schemas)
      : holder_(holder), schemas_(std::move(schemas)) {}

  absl::Status Fill(absl::Span<const Records> records);
  absl::StatusOr<std::shared_ptr<RowStore>> MakeBase(size_t table, const Records& records);
  absl::StatusOr<std::shared_ptr<WritableTables>> OpenFolder() const;

  const Holder holder_;
  const std::vector<TableSchema> schemas_;
  TempFolder folder_;
  TestStore store_{holder_.server};
  std::vector<std::shared_ptr<RowStore>> bases_;
  std::unique_ptr<Draft> draft_;
  std::shared_ptr<WritableTables> writable_;
  std::vector<std::shared_ptr<RowStore>> tables_;
};

// The records with zeros for their optimizer state.
Records WithoutState(const TableSchema& schema, Records records);

}  // namespace larder::ps

#endif  // LARDER_PS_TESTING_EVERY_STORE_H_
