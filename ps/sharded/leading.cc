// The methods of ShardedTables by which rank 0 works alone. Before each of its calls it sends an
// order, and the other ranks then make the matching call.

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "ps/sharded/joined_scan.h"
#include "ps/sharded/sharded_tables.h"

namespace larder::ps {
namespace {

constexpr std::string_view kLeadCall = "the start of work that rank 0 does alone";
constexpr std::string_view kOrderCall = "work that rank 0 does alone";

}  // namespace

// An order's message is its three numbers, and after the last order the leader's outcome.
struct ShardedTables::Order {
  static constexpr size_t kSize = 3 * sizeof(int64_t);

  static Order From(std::string_view message) {
    const absl::Span<const int64_t> words = ValuesIn<int64_t>(message);
    return {static_cast<Task>(words[0]), words[1], static_cast<size_t>(words[2])};
  }

  absl::Status Give(Channel& channel, const absl::StatusOr<std::string>& outcome = "") const {
    const std::vector words = {static_cast<int64_t>(task), number, static_cast<int64_t>(table)};
    const std::string message = absl::StrCat(BytesOf(words), outcome.value_or(""));
    return channel.Gather(kOrderCall, outcome.status(), message).status();
  }

  Task task = Task::kEnd;
  int64_t number = 0;
  size_t table = 0;
};

class ShardedTables::JoinedRows final : public RowStore {
 public:
  JoinedRows(TableSchema schema, std::shared_ptr<ShardedTables> tables, size_t table)
      : RowStore(std::move(schema)), tables_(std::move(tables)), table_(table) {}

  absl::Status Read(absl::Span<RowRef> /*rows*/) override {
    return absl::UnimplementedError("a sharded table's rows can only be scanned");
  }

  absl::Status Scan(Visit visit) override {
    if (!tables_->channel_->leads()) return absl::FailedPreconditionError("rank 0 no longer leads");
    return tables_->Scan(table_, visit);
  }

 private:
  const std::shared_ptr<ShardedTables> tables_;
  const size_t table_;
};

absl::Status ShardedTables::Lead(Channel& channel) {
  const auto lock = channel.Lock();
  if (channel.rank() != 0 || channel.leads())
    return absl::FailedPreconditionError("only rank 0 can lead, and only once at a time");
  LARDER_RETURN_IF_ERROR(channel.Agree(kLeadCall, absl::OkStatus()));
  channel.set_leads(true);
  return absl::OkStatus();
}

absl::Status ShardedTables::EndLead(Channel& channel, const absl::StatusOr<std::string>& outcome) {
  const auto lock = channel.Lock();
  channel.set_leads(false);
  return Order().Give(channel, outcome);
}

absl::StatusOr<std::string> ShardedTables::Follow(Channel& channel,
                                                  absl::Span<ShardedTables* const> tables) {
  auto lock = channel.Lock();
  LARDER_RETURN_IF_ERROR(channel.Agree(kLeadCall, absl::OkStatus()));
  while (true) {
    LARDER_ASSIGN_OR_RETURN(const Channel::Messages orders,
                            channel.Gather(kOrderCall, absl::OkStatus(), ""));
    const Order order = Order::From(orders[0]);
    if (order.task == Task::kEnd) return std::string(orders[0].substr(Order::kSize));
    const auto found = std::ranges::find(tables, order.number, &ShardedTables::number_);
    if (found == tables.end()) {
      channel.Fail(absl::FailedPreconditionError(
          "rank 0 used a table for which the other ranks are not answering"));
      continue;
    }
    lock.unlock();
    // The leader gets the same error, and decides whether to go on.
    (*found)->Obey(order).IgnoreError();
    lock.lock();
  }
}

absl::StatusOr<std::shared_ptr<RowStore>> ShardedTables::Rows(size_t table) {
  if (!channel_->leads())
    return absl::FailedPreconditionError("only rank 0 can read a whole table, while it leads");
  TableSchema schema = wholes_[table];
  if (schema.keyed) {
    LARDER_ASSIGN_OR_RETURN(schema.rows, CountRows(table));
  }
  return std::make_shared<JoinedRows>(std::move(schema), shared_from_this(), table);
}

absl::StatusOr<std::unique_lock<std::mutex>> ShardedTables::Begin(std::optional<Task> task,
                                                                  size_t table) {
  std::unique_lock<std::mutex> lock = channel_->Lock();
  if (!channel_->leads()) return lock;
  if (!task) {
    return absl::FailedPreconditionError(
        "while it works alone, rank 0 can only look up, save and export sharded tables");
  }
  LARDER_RETURN_IF_ERROR(diverged_);
  LARDER_RETURN_IF_ERROR(Order{*task, number_, table}.Give(*channel_));
  return lock;
}

absl::StatusOr<int64_t> ShardedTables::CountRows(size_t table) {
  LARDER_ASSIGN_OR_RETURN(const auto lock, Begin(Task::kCount, table));
  const absl::StatusOr<std::shared_ptr<RowStore>> rows = shards_->Rows(table);
  const std::vector<int64_t> own = {rows.ok() ? (*rows)->schema().rows : 0};
  LARDER_ASSIGN_OR_RETURN(
      const Channel::Messages counts,
      channel_->Gather(CallOn("counting the rows of", {table}), rows.status(), BytesOf(own)));
  int64_t total = 0;
  for (const std::string_view count : counts) total += ValuesIn<int64_t>(count)[0];
  return total;
}

absl::Status ShardedTables::Scan(size_t table, RowStore::Visit visit) {
  LARDER_ASSIGN_OR_RETURN(const auto lock, Begin(Task::kScan, table));
  return ScanJoined(CallOn("reading all rows of", {table}), wholes_[table], shards_->Rows(table),
                    *channel_, visit);
}

absl::Status ShardedTables::Obey(const Order& order) {
  switch (order.task) {
    case Task::kLookUp:
      return LookUp({}, {});
    case Task::kSave:
      return Save(order.table).status();
    case Task::kCount:
      return CountRows(order.table).status();
    case Task::kScan:
      return Scan(order.table, [](absl::Span<const RowRef>) { return absl::OkStatus(); });
    case Task::kEnd:
      break;
  }
  return absl::OkStatus();
}

}  // namespace larder::ps
