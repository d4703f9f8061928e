#include "flow/serve/repository/warm_starts.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flow/io/formats/text.h"

namespace larder::serve {

int64_t CachedLookups(const Model& model) {
  int64_t lookups = 0;
  for (const TableReport& table : model.Tables()) lookups += table.cached ? table.lookups : 0;
  return lookups;
}

WarmStarts::WarmStarts(std::string folder, std::function<void(std::string_view)> log)
    : files_(std::move(folder)), log_(std::move(log)) {
  files_.Prune();
}

int64_t WarmStarts::Begin(const std::string& name, const Model& model, HotIds inherited) {
  if (std::ranges::none_of(model.Tables(), &TableReport::cached)) return 0;
  {
    // The lookups so far are those of warm-up inputs or, after a roll-out, of a moment's requests.
    const int64_t lookups = CachedLookups(model);
    const std::scoped_lock lock(mutex_);
    histories_[name].saved_lookups = lookups;
  }
  absl::StatusOr<HotIds> saved = files_.Load(name);
  if (!saved.ok() && !absl::IsNotFound(saved.status()))
    log_(absl::StrCat("warning: ignoring ", Printable(saved.status().message())));
  // The old version may not have finished warming, so the saved ids make up the rest.
  HotIds ids = std::move(saved).value_or(HotIds());
  inherited.TopUpFrom(ids);
  ids.Add("", std::move(inherited));
  const int64_t count = model.Warm(ids);
  if (count > 0)
    log_(absl::StrCat("model ", Quoted(name), " is warming its cache with ", count, " hot ids"));
  return count;
}

void WarmStarts::Save(const std::string& name, const Model& model) {
  if (!files_.is_on()) return;
  const int64_t lookups = CachedLookups(model);
  if (const std::scoped_lock lock(mutex_); lookups == histories_[name].saved_lookups) return;
  HotIds ids = model.CollectHotIds();
  if (ids.size() == 0) return;
  const absl::Status status = files_.Save(name, std::move(ids));

  const std::scoped_lock lock(mutex_);
  History& history = histories_[name];
  if (status.ok()) history.saved_lookups = lookups;
  if (!std::exchange(history.last_save_failed, !status.ok()) && !status.ok()) {
    log_(absl::StrCat("warning: the hot ids of model ", Quoted(name),
                      " are not saved: ", Printable(status.message())));
  }
}

}  // namespace larder::serve
