#include "ps/store/valkey/backend.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "ps/store/generations/manifest.h"
#include "ps/store/valkey/catalog_hash.h"
#include "ps/store/valkey/client.h"
#include "ps/store/valkey/layout.h"
#include "ps/store/valkey/table_rows.h"

namespace larder::ps {
namespace valkey {
namespace {

std::string StateKey(const Generation& generation) { return KeyPrefix(generation) + "state"; }

// Waits for the replicas after a change that readers can already see, so a failure here does not
// undo the change. `change` describes the change for the error message.
absl::Status AwaitReplicasAfter(std::string_view change, Client& client) {
  return Annotate(client.AwaitReplicas(), absl::StrCat(change, ", but a failover may undo that"));
}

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
        stored_(std::move(stored)) {
    for (const auto& rows : stored_) tables_.push_back(std::make_shared<DraftRows>(rows, guard_));
  }

  const std::vector<std::shared_ptr<RowStore>>& tables() const override { return tables_; }

  absl::Status Flush(std::string_view state) override {
    return guard_->Use([&] {
      LARDER_RETURN_IF_ERROR(client_->Run(KeyCommands(state_key_, {"SET", state_key_, state})));
      return client_->AwaitReplicas();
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

  absl::StatusOr<int64_t> CountRows(size_t table) override { return stored_[table]->Count(); }

  absl::Status Seal() override {
    // The policy may have changed since the draft began.
    LARDER_RETURN_IF_ERROR(client_->CheckEvictsNothing());
    for (const auto& rows : stored_) LARDER_RETURN_IF_ERROR(rows->Seal());
    return client_->AwaitReplicas();
  }

  void Close() override { guard_->Revoke(); }

 private:
  const std::shared_ptr<Client> client_;
  const std::shared_ptr<LeaseGuard> guard_;
  const std::string state_key_;
  const std::vector<std::shared_ptr<TableRows>> stored_;
  std::vector<std::shared_ptr<RowStore>> tables_;
};

class ValkeyWriter final : public NamespaceWriter {
 public:
  ValkeyWriter(std::shared_ptr<Client> client, std::shared_ptr<WriterLease> lease)
      : client_(std::move(client)), lease_(std::move(lease)) {}

  absl::Status Plan(Generation& generation) override {
    LARDER_RETURN_IF_ERROR(client_->CheckEvictsNothing());
    LARDER_ASSIGN_OR_RETURN(generation.number, lease_->NextNumber());
    PlanLayout(generation);
    return absl::OkStatus();
  }

  absl::Status PutManifest(const Generation& generation) override {
    LARDER_RETURN_IF_ERROR(lease_->PutManifest(generation.number, EncodeManifest(generation)));
    return generation.published ? client_->AwaitReplicas() : absl::OkStatus();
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
    LARDER_RETURN_IF_ERROR(lease_->MarkDropped(number));
    return AwaitReplicasAfter("it is dropped", *client_);
  }

  absl::Status Erase(const Generation& generation) override {
    LARDER_RETURN_IF_ERROR(lease_->MarkDropped(generation.number));
    if (generation.damage.ok()) {
      LARDER_ASSIGN_OR_RETURN(const auto stored, OpenTableRows(generation, client_));
      for (const auto& rows : stored) LARDER_RETURN_IF_ERROR(rows->Erase());
      const std::string state = StateKey(generation);
      LARDER_RETURN_IF_ERROR(client_->Run(KeyCommands(state, {"UNLINK", state})));
    }
    LARDER_RETURN_IF_ERROR(lease_->EraseManifest(generation.number));
    return generation.published ? AwaitReplicasAfter("it is dropped", *client_) : absl::OkStatus();
  }

 private:
  const std::shared_ptr<Client> client_;
  const std::shared_ptr<WriterLease> lease_;
};

class ValkeyDriver final : public StoreDriver {
 public:
  ValkeyDriver(std::shared_ptr<Client> client, std::chrono::milliseconds lease_term)
      : client_(std::move(client)), lease_term_(lease_term) {}

  absl::StatusOr<std::set<std::string>> ReadNamespaces() override {
    return valkey::ReadNamespaces(*client_);
  }

  absl::StatusOr<NamespaceIndex> ReadIndex(std::string_view store_namespace) override {
    return valkey::ReadIndex(*client_, store_namespace);
  }

  absl::StatusOr<std::vector<std::optional<std::string>>> ReadManifests(
      std::string_view store_namespace, absl::Span<const int64_t> numbers) override {
    return valkey::ReadManifests(*client_, store_namespace, numbers);
  }

  absl::StatusOr<std::vector<std::shared_ptr<RowStore>>> OpenTables(
      const Generation& generation) override {
    LARDER_ASSIGN_OR_RETURN(const auto stored, OpenTableRows(generation, client_));
    std::vector<std::shared_ptr<RowStore>> tables;
    tables.reserve(stored.size());
    for (const auto& rows : stored)
      tables.push_back(std::make_shared<SealedRows>(rows, client_, generation));
    return tables;
  }

  absl::StatusOr<std::unique_ptr<NamespaceWriter>> Lock(std::string_view store_namespace) override {
    LARDER_ASSIGN_OR_RETURN(auto lease, WriterLease::Take(client_, store_namespace, lease_term_));
    return std::make_unique<ValkeyWriter>(client_, std::move(lease));
  }

  absl::Status Pin(std::string_view store_namespace, int64_t number, int64_t last) override {
    LARDER_RETURN_IF_ERROR(valkey::Pin(*client_, store_namespace, number, last));
    return AwaitReplicasAfter("it is pinned", *client_);
  }

  absl::Status Unpin(std::string_view store_namespace) override {
    LARDER_RETURN_IF_ERROR(valkey::Unpin(*client_, store_namespace));
    return AwaitReplicasAfter("the pin is removed", *client_);
  }

 private:
  const std::shared_ptr<Client> client_;
  const std::chrono::milliseconds lease_term_;
};

std::string FromEnvironment(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

absl::StatusOr<std::unique_ptr<StoreDriver>> OpenDriver(std::string_view nodes,
                                                        const StoreOptions& options) {
  if (options.timeout < std::chrono::milliseconds(1) || options.timeout > std::chrono::hours(1))
    return absl::InvalidArgumentError("the timeout must be between a millisecond and an hour");
  std::vector<Address> seeds;
  for (const std::string_view node : absl::StrSplit(absl::StripSuffix(nodes, "/"), ',')) {
    LARDER_ASSIGN_OR_RETURN(seeds.emplace_back(), Address::Parse(node));
  }
  const Credentials credentials{FromEnvironment("LARDER_STORE_USER"),
                                FromEnvironment("LARDER_STORE_PASSWORD")};
  LARDER_ASSIGN_OR_RETURN(auto client, Client::Connect(seeds, credentials, options.timeout));
  // A write may start half a term after a renewal, and must end within the term.
  return std::make_unique<ValkeyDriver>(std::move(client), 2 * options.timeout);
}

}  // namespace
}  // namespace valkey

StoreBackend ValkeyBackend() { return {{"valkey://", "redis://"}, valkey::OpenDriver}; }

}  // namespace larder::ps
