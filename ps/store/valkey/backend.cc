#include "ps/store/valkey/backend.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "ps/store/generations/manifest.h"
#include "ps/store/valkey/catalog_hash.h"
#include "ps/store/valkey/client.h"
#include "ps/store/valkey/durability.h"
#include "ps/store/valkey/endpoint.h"
#include "ps/store/valkey/layout.h"
#include "ps/store/valkey/table_rows.h"

namespace larder::ps {
namespace valkey {
namespace {

std::string StateKey(const Generation& generation) { return KeyPrefix(generation) + "state"; }

// Runs a draft's calls only while the writer's lease is held.
class LeaseGuard {
 public:
  explicit LeaseGuard(std::shared_ptr<WriterLease> lease) : lease_(std::move(lease)) {}

  absl::Status Use(absl::FunctionRef<absl::Status()> work) {
    const std::shared_lock lock(mutex_);
    if (lease_ == nullptr) return absl::FailedPreconditionError("the draft has ended");
    LARDER_RETURN_IF_ERROR(lease_->Check());
    return work();
  }

  void Revoke() {
    const std::scoped_lock lock(mutex_);
    lease_.reset();
  }

 private:
  std::shared_mutex mutex_;
  std::shared_ptr<WriterLease> lease_;
};

class DraftRows final : public RowStore {
 public:
  DraftRows(std::shared_ptr<TableRows> rows, std::shared_ptr<LeaseGuard> guard)
      : RowStore(rows->schema()), rows_(std::move(rows)), guard_(std::move(guard)) {}

  absl::Status Read(absl::Span<RowRef> rows) override {
    return guard_->Use([&] { return rows_->Read(rows); });
  }
  absl::Status Scan(Visit visit) override {
    return guard_->Use([&] { return rows_->Scan(visit); });
  }
  bool writable() const override { return true; }
  absl::Status Write(absl::Span<const RowRef> rows) override {
    return guard_->Use([&] { return rows_->Write(rows); });
  }

 private:
  const std::shared_ptr<TableRows> rows_;
  const std::shared_ptr<LeaseGuard> guard_;
};

// A published table. It distinguishes rows that were dropped (Unavailable: the reader can move to
// another generation) from rows that were lost (DataLoss).
class SealedRows final : public RowStore {
 public:
  SealedRows(std::shared_ptr<TableRows> rows, std::shared_ptr<Client> client,
             const Generation& generation)
      : RowStore(rows->schema()),
        rows_(std::move(rows)),
        client_(std::move(client)),
        store_namespace_(generation.spec.store_namespace),
        number_(generation.number) {}

  absl::Status Read(absl::Span<RowRef> rows) override { return Explain(rows_->Read(rows)); }
  absl::Status Scan(Visit visit) override { return Explain(rows_->Scan(visit)); }

 private:
  absl::Status Explain(absl::Status status) const {
    if (!absl::IsDataLoss(status)) return status;
    const absl::StatusOr<NamespaceIndex> index = valkey::ReadIndex(*client_, store_namespace_);
    if (!index.ok() || (index->numbers.contains(number_) && !index->dropped.contains(number_)))
      return status;
    return absl::UnavailableError(status.message());
  }

  const std::shared_ptr<TableRows> rows_;
  const std::shared_ptr<Client> client_;
  const std::string store_namespace_;
  const int64_t number_;
};

class ValkeyDraftTables final : public DraftTables {
 public:
  ValkeyDraftTables(std::shared_ptr<Client> client, std::shared_ptr<WriterLease> lease,
                    std::string state_key, std::vector<std::shared_ptr<TableRows>> stored)
      : client_(std::move(client)),
        guard_(std::make_shared<LeaseGuard>(std::move(lease))),
        state_key_(std::move(state_key)),
        stored_(std::move(stored)),
        first_primaries_(client_->Primaries()) {
    for (const auto& rows : stored_) tables_.push_back(std::make_shared<DraftRows>(rows, guard_));
  }

  const std::vector<std::shared_ptr<RowStore>>& tables() const override { return tables_; }

  absl::Status Flush(std::string_view state) override {
    return guard_->Use([&] {
      return ChangeDurably(*client_, [&] {
        return client_->Run(KeyCommands(state_key_, {"SET", state_key_, state}));
      });
    });
  }

  absl::StatusOr<std::string> ReadState() override {
    std::string state;
    LARDER_RETURN_IF_ERROR(guard_->Use([&] {
      return client_->Run(KeyCommands(state_key_, {"GET", state_key_}), [&](size_t, Reply reply) {
        state = reply.text();
        return absl::OkStatus();
      });
    }));
    return state;
  }

  absl::StatusOr<int64_t> CountRows(size_t table) override {
    LARDER_ASSIGN_OR_RETURN(const int64_t count, stored_[table]->Count());
    return counts_[table] = count;
  }

  absl::Status Seal() override {
    return ChangeDurably(*client_, [&] {
      // The policy may have changed since the draft began.
      LARDER_RETURN_IF_ERROR(CheckEvictsNothing(*client_));
      for (const auto& rows : stored_) LARDER_RETURN_IF_ERROR(rows->Seal());
      return client_->Primaries() == first_primaries_ ? absl::OkStatus() : CheckCounts();
    });
  }

  void Close() override { guard_->Revoke(); }

 private:
  // The rows may have been counted on a primary whose successor never got them all.
  absl::Status CheckCounts() const {
    for (const auto& [table, counted] : counts_) {
      LARDER_ASSIGN_OR_RETURN(const int64_t count, stored_[table]->Count());
      if (count < counted) return absl::DataLossError("a failover has lost some of its rows");
    }
    return absl::OkStatus();
  }

  const std::shared_ptr<Client> client_;
  const std::shared_ptr<LeaseGuard> guard_;
  const std::string state_key_;
  const std::vector<std::shared_ptr<TableRows>> stored_;
  const std::vector<Address> first_primaries_;
  std::map<size_t, int64_t> counts_;
  std::vector<std::shared_ptr<RowStore>> tables_;
};

class ValkeyWriter final : public NamespaceWriter {
 public:
  ValkeyWriter(std::shared_ptr<Client> client, std::shared_ptr<WriterLease> lease)
      : client_(std::move(client)), lease_(std::move(lease)) {}

  absl::Status Plan(Generation& generation) override {
    LARDER_RETURN_IF_ERROR(CheckEvictsNothing(*client_));
    LARDER_ASSIGN_OR_RETURN(generation.number, lease_->NextNumber());
    PlanLayout(generation);
    return absl::OkStatus();
  }

  absl::Status PutManifest(const Generation& generation) override {
    const auto put = [&] {
      return lease_->PutManifest(generation.number, EncodeManifest(generation));
    };
    return generation.published ? ChangeDurably(*client_, put) : put();
  }

  absl::StatusOr<std::shared_ptr<DraftTables>> OpenDraft(const Generation& generation,
                                                         bool fresh) override {
    LARDER_ASSIGN_OR_RETURN(auto stored, OpenTableRows(generation, client_));
    for (const auto& rows : stored)
      LARDER_RETURN_IF_ERROR(fresh ? rows->Create() : rows->Count().status());
    return std::make_shared<ValkeyDraftTables>(client_, lease_, StateKey(generation),
                                               std::move(stored));
  }

  absl::Status MarkDropped(int64_t number) override {
    return ChangeDurably(*client_, [&] { return lease_->MarkDropped(number); }, "it is dropped");
  }

  absl::Status Erase(const Generation& generation) override {
    const auto erase = [&] { return EraseKeys(generation); };
    return generation.published ? ChangeDurably(*client_, erase, "it is dropped") : erase();
  }

 private:
  absl::Status EraseKeys(const Generation& generation) {
    LARDER_RETURN_IF_ERROR(lease_->MarkDropped(generation.number));
    if (generation.damage.ok()) {
      LARDER_ASSIGN_OR_RETURN(const auto stored, OpenTableRows(generation, client_));
      for (const auto& rows : stored) LARDER_RETURN_IF_ERROR(rows->Erase());
      const std::string state = StateKey(generation);
      LARDER_RETURN_IF_ERROR(client_->Run(KeyCommands(state, {"UNLINK", state})));
    }
    return lease_->EraseManifest(generation.number);
  }

  const std::shared_ptr<Client> client_;
  const std::shared_ptr<WriterLease> lease_;
};

class ValkeyDriver final : public StoreDriver {
 public:
  // Only reads heed outages. Writers read the catalog too, so its reads heed them only in a process
  // that asks to fail fast.
  ValkeyDriver(std::shared_ptr<Client> client, const StoreOptions& options)
      : client_(std::move(client)),
        row_reader_(
            client_->WithPatience(options.fail_fast ? Clock::duration::zero() : options.timeout)),
        catalog_reader_(options.fail_fast ? row_reader_ : client_) {}

  absl::StatusOr<std::set<std::string>> ReadNamespaces() override {
    return valkey::ReadNamespaces(*catalog_reader_);
  }

  absl::StatusOr<NamespaceIndex> ReadIndex(std::string_view store_namespace) override {
    return valkey::ReadIndex(*catalog_reader_, store_namespace);
  }

  absl::StatusOr<std::vector<std::optional<std::string>>> ReadManifests(
      std::string_view store_namespace, absl::Span<const int64_t> numbers) override {
    return valkey::ReadManifests(*catalog_reader_, store_namespace, numbers);
  }

  absl::StatusOr<std::vector<std::shared_ptr<RowStore>>> OpenTables(
      const Generation& generation) override {
    LARDER_ASSIGN_OR_RETURN(const auto stored, OpenTableRows(generation, row_reader_));
    std::vector<std::shared_ptr<RowStore>> tables;
    tables.reserve(stored.size());
    for (const auto& rows : stored)
      tables.push_back(std::make_shared<SealedRows>(rows, row_reader_, generation));
    return tables;
  }

  absl::StatusOr<std::unique_ptr<NamespaceWriter>> Lock(std::string_view store_namespace) override {
    // A write may start half a term after a renewal, and must end within the term.
    LARDER_ASSIGN_OR_RETURN(auto lease,
                            WriterLease::Take(client_, store_namespace, 2 * client_->timeout()));
    return std::make_unique<ValkeyWriter>(client_, std::move(lease));
  }

  absl::Status Pin(std::string_view store_namespace, int64_t number, int64_t last) override {
    return ChangeDurably(
        *client_, [&] { return valkey::Pin(*client_, store_namespace, number, last); },
        "it is pinned");
  }

  absl::Status Unpin(std::string_view store_namespace) override {
    return ChangeDurably(
        *client_, [&] { return valkey::Unpin(*client_, store_namespace); }, "the pin is removed");
  }

 private:
  const std::shared_ptr<Client> client_;
  const std::shared_ptr<Client> row_reader_;
  const std::shared_ptr<Client> catalog_reader_;
};

absl::StatusOr<std::unique_ptr<StoreDriver>> OpenDriver(std::string_view uri,
                                                        const StoreOptions& options) {
  if (options.timeout < std::chrono::milliseconds(1) || options.timeout > std::chrono::hours(1))
    return absl::InvalidArgumentError("the timeout must be between a millisecond and an hour");
  LARDER_ASSIGN_OR_RETURN(const Endpoint endpoint, Endpoint::Parse(uri));
  LARDER_ASSIGN_OR_RETURN(auto client, Client::Connect(endpoint, options.timeout));
  return std::make_unique<ValkeyDriver>(std::move(client), options);
}

}  // namespace
}  // namespace valkey

StoreBackend ValkeyBackend() {
  return {
      .prefixes = valkey::Endpoint::Prefixes(), .open = valkey::OpenDriver, .keeps_prefix = true};
}

}  // namespace larder::ps
