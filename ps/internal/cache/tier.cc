#include "ps/internal/cache/tier.h"

#include <algorithm>

#include "ps/internal/cache/quotas.h"
#include "ps/internal/cache/shard_set.h"

namespace larder::ps {
namespace {

// New quotas cost a copy of the tables that they resize, so they must save 1 in this many misses.
constexpr int64_t kMinGainDivisor = 32;
// The bound on the replaced shards that await freeing, which lie outside the budget.
constexpr int64_t kMaxRetiredBytes = int64_t{32} << 20;
// A survey costs at least as much as this many slots.
constexpr int64_t kMinSurveyCost = 16;

}  // namespace

void Tier::SetBudget(int64_t bytes) {
  if (budget_.exchange(bytes) != bytes) ReviseQuotas();
  if (used_ > bytes) MaintainNow();
}

void Tier::MaintainNow() {
  const std::scoped_lock lock(mutex_);
  MaintainLocked();
}

void Tier::Attach(ShardSet& table) {
  const std::scoped_lock lock(mutex_);
  tables_.push_back(&table);
}

void Tier::Detach(ShardSet& table) {
  const std::scoped_lock lock(mutex_);
  std::erase(tables_, &table);
  ReviseQuotas();
}

bool Tier::Charge(int64_t bytes) {
  for (int64_t used = used_; bytes <= 0 || used + bytes <= budget_;) {
    if (used_.compare_exchange_weak(used, used + bytes)) return true;
  }
  starved_ = due_ = true;
  return false;
}

void Tier::Retire(std::unique_ptr<Shard> shard, int64_t bytes) {
  const std::scoped_lock lock(retired_mutex_);
  retired_.push_back({epochs_.now(), bytes, std::move(shard)});
  due_ = true;
}

bool Tier::FreeRetired() {
  const std::scoped_lock lock(retired_mutex_);
  if (retired_.empty()) return true;
  memory_.context->MakeCurrent().IgnoreError();
  std::erase_if(retired_, [&](const Retired& each) { return epochs_.HasEnded(each.epoch); });
  if (!retired_.empty()) due_ = true;
  int64_t bytes = 0;
  for (const Retired& each : retired_) bytes += each.bytes;
  return bytes < kMaxRetiredBytes;
}

void Tier::Maintain() {
  if (!due_ && survey_credit_ <= 0) return;
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) MaintainLocked();
}

void Tier::MaintainLocked() {
  due_ = false;
  Survey();
  if (quotas_stale_.exchange(false)) SetQuotas(/*only_if_better=*/false);
  // A table may stay over its quota for as long as nobody else needs the memory.
  const bool starved = starved_.exchange(false);
  for (ShardSet* table : tables_) {
    if (starved || used_ > budget_) table->Shrink();
  }
  if (used_ > budget_) due_ = true;
  FreeRetired();
}

void Tier::Survey() {
  // A batch that is far larger than the tier earns more rounds than could show anything new.
  for (int rounds = 0; survey_credit_ > 0 && rounds < 2;) {
    if (surveyed_tables_ >= tables_.size()) {
      surveyed_tables_ = 0;
      ++rounds;
      if (tables_.size() > 1) SetQuotas(/*only_if_better=*/true);
      continue;
    }
    const auto [slots, finished] = tables_[surveyed_tables_]->SurveyNextShard();
    survey_credit_ -= std::max(slots, kMinSurveyCost);
    if (finished) ++surveyed_tables_;
  }
  if (survey_credit_ > 0) survey_credit_ = 0;
}

void Tier::SetQuotas(bool only_if_better) {
  std::vector<Demand> demands;
  std::vector<int64_t> present;
  for (ShardSet* table : tables_) {
    demands.push_back(table->demand());
    present.push_back(table->quota());
  }
  const std::vector<int64_t> quotas = DivideBudget(demands, budget_);
  const int64_t missed = UsesMissed(demands, present);
  if (only_if_better && UsesMissed(demands, quotas) >= missed - missed / kMinGainDivisor) return;
  for (size_t i = 0; i < quotas.size(); ++i) tables_[i]->set_quota(quotas[i]);
}

}  // namespace larder::ps
