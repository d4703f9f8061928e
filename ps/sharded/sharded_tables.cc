#include "ps/sharded/sharded_tables.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/concurrency/try_each.h"
#include "base/status.h"
#include "base/version.h"
#include "device/cpu/row_backend.h"
#include "ps/sharded/sharded_lookup.h"

namespace larder::ps {
namespace {

// Ranks on different processors may round a clipping factor differently.
constexpr double kNormTolerance = 1e-4;

std::vector<TableSchema> WholeSchemas(absl::Span<const TableDescription> tables) {
  std::vector<TableSchema> schemas;
  for (TableDescription table : tables) {
    table.shard = {};
    table.state = {};
    schemas.push_back(table.schema());
  }
  return schemas;
}

std::vector<size_t> WidthsOf(absl::Span<const TableSchema> tables) {
  std::vector<size_t> widths;
  for (const TableSchema& table : tables) widths.push_back(table.width);
  return widths;
}

std::string CreationOf(absl::Span<const TableDescription> tables) {
  const auto format = [](std::string* text, const TableDescription& table) {
    absl::StrAppend(text, table.schema().ToString(), " of scale ", table.initial.scale);
    if (table.initial.zero_id) absl::StrAppend(text, " with padding ", *table.initial.zero_id);
  };
  return absl::StrCat("the creation of ", absl::StrJoin(tables, ", ", format), " by Larder ",
                      kLarderVersion);
}

uint64_t MachineDigest() {
  std::array<char, 256> name = {};
  // Ranks that have no name count as one machine's, which errs towards smaller caches.
  return gethostname(name.data(), name.size() - 1) == 0 ? DigestOf(name.data()) : 0;
}

absl::StatusOr<uint64_t> DigestOfSource(const TrainableTables::Source& source) {
  if (const auto* const saved = std::get_if<TrainableTables::Saved>(&source))
    return DigestOf(saved->bytes);
  if (const auto* const weights = std::get_if<TrainableTables::Weights>(&source)) {
    return DigestOf({reinterpret_cast<const char*>(weights->rows.data()),
                     weights->rows.size() * sizeof(float)});
  }
  const auto* const other = std::get_if<TrainableTables::Other>(&source);
  uint64_t sum = source.index();
  if (other == nullptr || other->tables->Describe(other->table).shard.count > 1) return sum;
  LARDER_ASSIGN_OR_RETURN(const auto written, other->tables->WrittenRecords(other->table));
  // A sum does not depend on the order of the scan.
  LARDER_RETURN_IF_ERROR(written->Scan([&](absl::Span<const RowRef> block) {
    for (const RowRef& row : block) {
      sum += DigestOf({reinterpret_cast<const char*>(row.data), written->schema().row_size()}) *
             (2 * static_cast<uint64_t>(row.id) + 1);
    }
    return absl::OkStatus();
  }));
  return sum;
}

// Shows whether the ranks are loading the same rows. Each rank keeps only its share of its own
// source, so different sources would make a patchwork.
absl::StatusOr<uint64_t> DigestOfSources(absl::Span<const TrainableTables::Source> sources) {
  std::vector<uint64_t> digests;
  for (const TrainableTables::Source& source : sources) {
    LARDER_ASSIGN_OR_RETURN(digests.emplace_back(), DigestOfSource(source));
  }
  return DigestOf(BytesOf(digests));
}

// Element `index` of each rank's message is that rank's idea of a gradient's norm.
absl::Status CheckNormsAgree(Channel::Messages all, size_t index, std::string_view table) {
  const double first = ValuesIn<double>(all[0])[index];
  for (size_t rank = 1; rank < all.size(); ++rank) {
    const double other = ValuesIn<double>(all[rank])[index];
    // A gradient that is not finite is left for the step to refuse, or for a GradScaler to skip.
    if (!(std::fabs(first - other) > kNormTolerance * std::fabs(first))) continue;
    return absl::FailedPreconditionError(absl::StrCat(
        "table '", table, "': all ranks must clear and scale its gradient alike, but its norm is ",
        first, " on rank 0 and ", other, " on rank ", rank));
  }
  return absl::OkStatus();
}

}  // namespace

ShardedTables::ShardedTables(absl::Span<const TableDescription> tables,
                             std::shared_ptr<TrainableTables> shards,
                             std::shared_ptr<Channel> channel, std::shared_ptr<ThreadPool> pool,
                             Device cpu)
    : shards_(std::move(shards)),
      channel_(std::move(channel)),
      pool_(std::move(pool)),
      wholes_(WholeSchemas(tables)),
      number_(channel_->NewNumber()),
      routes_(WidthsOf(wholes_), *pool_),
      lookup_(std::make_unique<ShardedLookup>(wholes_, std::move(cpu), *shards_, *channel_, routes_,
                                              *pool_)),
      sums_(tables.size()),
      norms_(tables.size()) {}

ShardedTables::~ShardedTables() = default;

absl::StatusOr<std::shared_ptr<ShardedTables>> ShardedTables::Create(
    std::vector<TableDescription> tables, TrainableOptions options,
    std::shared_ptr<Channel> channel) {
  const auto lock = channel->Lock();
  if (channel->leads()) return absl::FailedPreconditionError("rank 0 cannot make tables alone");
  const std::string call = CreationOf(tables);
  std::vector<uint64_t> own = {MachineDigest()};
  for (const TableDescription& table : tables) own.push_back(table.initial.seed);
  LARDER_ASSIGN_OR_RETURN(const Channel::Messages all,
                          channel->Gather(call, absl::OkStatus(), BytesOf(own)));
  options.workers_on_machine = static_cast<int>(std::ranges::count_if(
      all, [&](std::string_view each) { return ValuesIn<uint64_t>(each)[0] == own[0]; }));
  for (size_t i = 0; i < tables.size(); ++i) {
    tables[i].initial.seed = ValuesIn<uint64_t>(all[0])[1 + i];
    tables[i].shard = {static_cast<uint32_t>(channel->rank()),
                       static_cast<uint32_t>(channel->size())};
  }
  auto shards = TrainableTables::Create(tables, options);
  absl::StatusOr<Device> cpu = shards.ok() ? OpenDevice("cpu", {CpuRowBackend()}, *options.pool)
                                           : absl::StatusOr<Device>(shards.status());
  LARDER_RETURN_IF_ERROR(channel->Agree(call, cpu.status()));
  return std::shared_ptr<ShardedTables>(
      new ShardedTables(tables, *std::move(shards), channel, options.pool, *std::move(cpu)));
}

absl::Status ShardedTables::LookUp(absl::Span<const TableLookup> lookups,
                                   absl::Span<const absl::Span<float>> results) {
  LARDER_ASSIGN_OR_RETURN(const auto lock, Begin(Task::kLookUp));
  LARDER_RETURN_IF_ERROR(diverged_);
  return lookup_->Run(CallOn("a lookup in", {}), lookups, results);
}

absl::Status ShardedTables::Assign(size_t table, absl::Span<const int64_t> ids,
                                   absl::Span<const float> rows) {
  LARDER_ASSIGN_OR_RETURN(const auto lock, Begin());
  LARDER_RETURN_IF_ERROR(diverged_);
  const std::string call = CallOn("writing rows of", {table});
  absl::Status checked = CheckIdsInRange(wholes_[table], ids);
  if (rows.size() != ids.size() * wholes_[table].width)
    checked.Update(absl::InvalidArgumentError("there must be a row for each id"));
  std::vector<IdRows> own(wholes_.size());
  own[table] = {ids, rows};
  if (checked.ok()) routes_.Compose(own, /*factor=*/1, *channel_);
  LARDER_ASSIGN_OR_RETURN(const Channel::Messages messages, channel_->Send(call, checked));
  absl::Status assigned;
  for (const std::string_view message : messages) {
    const IdRows part = routes_.Parse(message)[table];
    if (assigned.ok()) assigned = shards_->Assign(table, part.ids, part.rows);
  }
  channel_->Trim();
  return EndChange(call, assigned);
}

absl::StatusOr<std::vector<int64_t>> ShardedTables::WrittenIds(size_t table) {
  LARDER_ASSIGN_OR_RETURN(const auto lock, Begin());
  LARDER_RETURN_IF_ERROR(diverged_);
  LARDER_ASSIGN_OR_RETURN(std::vector<int64_t> ids, GatherIds(CallOn("listing the ids of", {table}),
                                                              shards_->WrittenIds(table)));
  std::erase_if(ids, [&](int64_t id) { return !wholes_[table].Admits(id); });
  return ids;
}

absl::StatusOr<TrainableTables::Gradient> ShardedTables::CopyGradient(size_t table) {
  LARDER_ASSIGN_OR_RETURN(const auto lock, Begin());
  const std::string call = CallOn("copying the gradient of", {table});
  const TrainableTables::Gradient own = shards_->CopyGradient(table);
  TrainableTables::Gradient whole;
  LARDER_ASSIGN_OR_RETURN(whole.ids, GatherIds(call, own.ids));
  LARDER_ASSIGN_OR_RETURN(const Channel::Messages messages,
                          channel_->Gather(call, absl::OkStatus(), BytesOf(own.rows)));
  for (const std::string_view message : messages) {
    const absl::Span<const float> rows = ValuesIn<float>(message);
    whole.rows.insert(whole.rows.end(), rows.begin(), rows.end());
  }
  return whole;
}

absl::StatusOr<std::vector<std::optional<double>>> ShardedTables::AddGradients(
    absl::Span<const size_t> tables, absl::Span<const ResultGradient> gradients) {
  LARDER_ASSIGN_OR_RETURN(const auto lock, Begin());
  std::vector<size_t> sorted(tables.begin(), tables.end());
  std::ranges::sort(sorted);
  sorted.erase(std::ranges::unique(sorted).begin(), sorted.end());
  const std::string call = CallOn("a backward pass through", sorted);
  LARDER_ASSIGN_OR_RETURN(const Channel::Messages parts,
                          channel_->Send(call, ComposeGradients(gradients)));
  const absl::Status added = AddReceivedGradients(parts);

  // For each table, the norm of this rank's shard. Its sign is negative if the rank added nothing.
  std::vector<double> own(wholes_.size());
  for (const size_t table : sorted) own[table] = std::copysign(shards_->GradientNorm(table), -1.0);
  for (const ResultGradient& each : gradients)
    own[each.lookup.table] = std::fabs(own[each.lookup.table]);
  // The new norms would hide that one rank has cleared or scaled the gradients so far.
  double& norms_so_far = own.emplace_back();
  for (const size_t table : sorted) norms_so_far += norms_[table];
  LARDER_ASSIGN_OR_RETURN(const Channel::Messages all, channel_->Gather(call, added, BytesOf(own)));
  LARDER_RETURN_IF_ERROR(
      CheckNormsAgree(all, wholes_.size(), wholes_[sorted.empty() ? 0 : sorted[0]].name));
  std::vector<std::optional<double>> norms;
  for (const size_t table : tables) {
    double squares = 0;
    bool any_added = false;
    for (const std::string_view message : all) {
      const double norm = ValuesIn<double>(message)[table];
      squares += norm * norm;
      any_added |= !std::signbit(norm);
    }
    norms.emplace_back();
    if (any_added) norms.back() = norms_[table] = std::sqrt(squares);
  }
  return norms;
}

void ShardedTables::ScaleGradient(size_t table, float factor) {
  const auto lock = channel_->Lock();
  shards_->ScaleGradient(table, factor);
  norms_[table] *= factor;
}

void ShardedTables::ClearGradient(size_t table) {
  const auto lock = channel_->Lock();
  shards_->ClearGradient(table);
  norms_[table] = 0;
}

absl::Status ShardedTables::Step(absl::Span<const size_t> tables, const Optimizer& optimizer,
                                 double rate_decay) {
  LARDER_ASSIGN_OR_RETURN(const auto lock, Begin());
  LARDER_RETURN_IF_ERROR(diverged_);
  std::string call = CallOn(
      absl::StrFormat("a step (optimizer %d, rate %.9g, rate decay %g, epsilon %g, betas %g and "
                      "%g, weight decay %g) of",
                      static_cast<int>(optimizer.kind), optimizer.learning_rate, rate_decay,
                      optimizer.epsilon, optimizer.beta1, optimizer.beta2, optimizer.weight_decay),
      tables);
  // All that can be known to fail is checked first, so that no rank steps.
  absl::Status checked = optimizer.Validate();
  std::vector<double> own;
  int64_t steps = 0;
  for (const size_t table : tables) {
    const TableDescription shard = shards_->Describe(table);
    steps += shard.steps;
    own.push_back(norms_[table]);
    if (shard.state.initial_value != 0)
      absl::StrAppend(&call, ", with the initial state ", shard.state.initial_value);
    const auto refuse = [&](const char* why) {
      checked.Update(absl::InvalidArgumentError(absl::StrCat("table '", shard.name, "': ", why)));
    };
    if (!std::isfinite(shards_->GradientNorm(table))) refuse("its gradient is not finite");
    if (shard.state.kind != optimizer.kind) refuse("it has the state of another optimizer");
  }
  absl::StrAppend(&call, ", after ", steps, " steps in all");
  LARDER_ASSIGN_OR_RETURN(const Channel::Messages all,
                          channel_->Gather(call, checked, BytesOf(own)));
  for (size_t i = 0; i < tables.size(); ++i)
    LARDER_RETURN_IF_ERROR(CheckNormsAgree(all, i, wholes_[tables[i]].name));
  return EndChange(call, shards_->Step(tables, optimizer, rate_decay));
}

absl::StatusOr<std::string> ShardedTables::Save(size_t table) {
  LARDER_ASSIGN_OR_RETURN(const auto lock, Begin(Task::kSave, table));
  LARDER_RETURN_IF_ERROR(diverged_);
  const TableDescription shard = shards_->Describe(table);
  const std::string call =
      absl::StrFormat("%s at step %d (optimizer %d, initial state %g)", CallOn("saving", {table}),
                      shard.steps, static_cast<int>(shard.state.kind), shard.state.initial_value);
  // A rank that has not arrived may still be removing the checkpoints that it does not know.
  LARDER_RETURN_IF_ERROR(channel_->Agree(call, absl::OkStatus()));
  const absl::StatusOr<std::string> own = shards_->Save(table);
  LARDER_ASSIGN_OR_RETURN(
      const Channel::Messages all,
      channel_->Gather(call, own.status(), own.ok() ? *own : std::string_view()));
  std::string whole = absl::StrJoin(all, "");
  channel_->Trim();
  return whole;
}

absl::Status ShardedTables::Load(absl::Span<const TrainableTables::Source> sources) {
  LARDER_ASSIGN_OR_RETURN(const auto lock, Begin());
  const absl::StatusOr<uint64_t> digest = DigestOfSources(sources);
  const std::string call =
      CallOn(absl::StrCat("loading the state ", absl::Hex(digest.value_or(0)), " into"), {});
  LARDER_RETURN_IF_ERROR(channel_->Agree(call, digest.status()));
  std::vector<TrainableTables::Source> own(sources.begin(), sources.end());
  bool replaces_all = true;
  for (size_t i = 0; i < std::min(own.size(), wholes_.size()); ++i) {
    replaces_all &= !std::holds_alternative<std::monostate>(own[i]);
    // Each rank drew its own seed for a table that is not sharded.
    auto* const other = std::get_if<TrainableTables::Other>(&own[i]);
    if (other != nullptr && other->tables->Describe(other->table).shard.count == 1)
      other->seed = shards_->Describe(i).initial.seed;
  }
  bool has_agreed = false;
  const absl::Status loaded = shards_->Load(own, [&] {
    has_agreed = true;
    return channel_->Agree(call, absl::OkStatus());
  });
  LARDER_RETURN_IF_ERROR(has_agreed ? loaded : channel_->Agree(call, loaded));
  if (replaces_all) diverged_ = absl::OkStatus();
  return absl::OkStatus();
}

std::string ShardedTables::CallOn(std::string_view what, absl::Span<const size_t> tables) const {
  const auto name = [&](std::string* text, size_t table) {
    absl::StrAppend(text, "'", wholes_[table].name, "'");
  };
  const std::string names =
      tables.empty() ? absl::StrCat("'", wholes_[0].name, wholes_.size() > 1 ? "' and others" : "'")
                     : absl::StrJoin(tables, ", ", name);
  return absl::StrCat(what, " ", names, " (set ", number_, ")");
}

absl::Status ShardedTables::EndChange(std::string_view call, const absl::Status& own) {
  absl::Status status = channel_->Agree(call, own);
  if (!status.ok()) {
    diverged_ = absl::FailedPreconditionError(absl::StrCat(
        "a change may have reached only some ranks, so load a checkpoint: ", status.message()));
  }
  return status;
}

absl::Status ShardedTables::ComposeGradients(absl::Span<const ResultGradient> gradients) {
  std::vector<IdRows> tables(wholes_.size());
  LARDER_RETURN_IF_ERROR(TryEach(pool_.get(), tables.size(), [&](size_t table) {
    GradientSums& sums = sums_[table];
    sums.Reset(wholes_[table].width);
    for (const ResultGradient& each : gradients) {
      if (each.lookup.table != table) continue;
      if (const absl::Status status = AddRowGradients(each, sums); !status.ok())
        return Annotate(status, absl::StrCat("table '", wholes_[table].name, "'"));
    }
    tables[table] = {sums.ids(), {sums.sums(), sums.ids().size() * sums.width()}};
    return CheckIdsInRange(wholes_[table], sums.ids());
  }));
  routes_.Compose(tables, 1 / static_cast<float>(channel_->size()), *channel_);
  return absl::OkStatus();
}

absl::Status ShardedTables::AddReceivedGradients(Channel::Messages messages) {
  std::vector<ResultGradient> parts;
  for (const std::string_view message : messages) {
    const std::vector<IdRows> tables = routes_.Parse(message);
    for (size_t table = 0; table < tables.size(); ++table) {
      const auto& [slots, rows] = tables[table];
      if (!slots.empty())
        parts.push_back({{.table = table, .bags = {slots}}, rows, wholes_[table].width});
    }
  }
  return shards_->AddGradients(parts);
}

absl::StatusOr<std::vector<int64_t>> ShardedTables::GatherIds(
    std::string_view call, const absl::StatusOr<std::vector<int64_t>>& slots) {
  LARDER_ASSIGN_OR_RETURN(
      const Channel::Messages messages,
      channel_->Gather(call, slots.status(), slots.ok() ? BytesOf(*slots) : std::string_view()));
  std::vector<int64_t> ids;
  Shard shard{.count = static_cast<uint32_t>(messages.size())};
  for (const std::string_view message : messages) {
    for (const int64_t slot : ValuesIn<int64_t>(message)) ids.push_back(shard.IdOf(slot));
    ++shard.index;
  }
  channel_->Trim();
  return ids;
}

}  // namespace larder::ps
