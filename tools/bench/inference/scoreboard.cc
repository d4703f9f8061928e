#include "tools/bench/inference/scoreboard.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <string_view>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tools/bench/harness/measure.h"

namespace larder {
namespace {

// Null if the entrant took no part in the comparison.
const Outcome* OutcomeOf(const Comparison& comparison, const Entrant& entrant) {
  const auto found = std::ranges::find(comparison.entrants, entrant.name, &Entrant::name);
  return found == comparison.entrants.end()
             ? nullptr
             : &comparison.outcomes[found - comparison.entrants.begin()];
}

double MedianOf(const Outcome& outcome) { return Percentile(outcome.seconds, 50); }

bool HasTheSameAnswers(const Outcome* outcome) {
  return outcome != nullptr && outcome->failure.ok() && outcome->disagreement.ok();
}

// A rival whose answers differ still sets the pace, since leaving it out would flatter Larder.
std::optional<double> SpeedUpOf(const Comparison& comparison, const Entrant& interface) {
  const Outcome* const own = OutcomeOf(comparison, interface);
  std::vector<double> rivals;
  bool confirmed = false;
  for (size_t i = 0; i < comparison.entrants.size(); ++i) {
    if (!comparison.entrants[i].is_rival || !comparison.outcomes[i].failure.ok()) continue;
    rivals.push_back(MedianOf(comparison.outcomes[i]));
    confirmed |= HasTheSameAnswers(&comparison.outcomes[i]);
  }
  if (!confirmed || !HasTheSameAnswers(own)) return std::nullopt;
  return std::ranges::min(rivals) / MedianOf(*own);
}

std::string FormatSpeedUp(std::optional<double> ratio) {
  return ratio.has_value() ? FormatRatio(*ratio) : "";
}

std::string FormatMedian(const Outcome* outcome) {
  if (outcome == nullptr) return "";
  return outcome->failure.ok() ? FormatMilliseconds(MedianOf(*outcome)) : "failed";
}

std::string NotesOn(const Comparison& comparison) {
  constexpr size_t kLongestMessage = 80;
  std::vector<std::string> notes;
  for (size_t i = 0; i < comparison.entrants.size(); ++i) {
    const Outcome& outcome = comparison.outcomes[i];
    const bool failed = !outcome.failure.ok();
    if (HasTheSameAnswers(&outcome)) continue;
    const std::string_view message = (failed ? outcome.failure : outcome.disagreement).message();
    notes.push_back(absl::StrCat(comparison.entrants[i].name, failed ? ": " : " disagrees: ",
                                 message.substr(0, kLongestMessage)));
  }
  return absl::StrJoin(notes, "; ");
}

class Scoreboard {
 public:
  Scoreboard(const std::vector<Comparison>& comparisons, double gemm_rate)
      : comparisons_(comparisons), gemm_rate_(gemm_rate) {
    for (const Comparison& comparison : comparisons) {
      for (const Entrant& entrant : comparison.entrants) {
        std::vector<Entrant>& known = entrant.is_rival ? rivals_ : interfaces_;
        const auto found = std::ranges::find(known, entrant.name, &Entrant::name);
        if (found == known.end()) {
          known.push_back(entrant);
        } else if (found->version.empty()) {
          *found = entrant;
        }
      }
    }
  }

  TextTable LayOut() const {
    TextTable table = {Header()};
    for (const Comparison& comparison : comparisons_) table.push_back(RowOf(comparison));
    if (comparisons_.empty()) return table;
    table.push_back(MeanRow());
    for (const auto& [title, sign, largest_only] :
         {std::tuple("Best", -1, true), {"Worst", 1, true}, {"Worst of all batches", 1, false}}) {
      if (const Comparison* const comparison = FindLeast(sign, largest_only)) {
        table.push_back(RowOf(*comparison));
        table.back().front() = absl::StrCat(title, ": ", comparison->model);
      }
    }
    if (std::ranges::all_of(comparisons_, [](const Comparison& comparison) {
          return NotesOn(comparison).empty();
        })) {
      for (std::vector<std::string>& row : table) row.pop_back();
    }
    return table;
  }

 private:
  using Row = std::vector<std::string>;

  Row Header() const {
    Row row = {"Model", "Batch"};
    for (const Entrant& rival : rivals_)
      row.push_back(absl::StrCat(rival.name, rival.version.empty() ? "" : " ", rival.version));
    for (const Entrant& interface : interfaces_)
      row.insert(row.end(), {interface.name, "Speed-up"});
    row.insert(row.end(),
               {"Larder's p99", absl::StrFormat("Of %.0f GFLOP/s", gemm_rate_ / 1e9), "Notes"});
    return row;
  }

  Row RowOf(const Comparison& comparison) const {
    Row row = {comparison.model, absl::StrCat(comparison.batch_size)};
    for (const Entrant& rival : rivals_) row.push_back(FormatMedian(OutcomeOf(comparison, rival)));
    for (const Entrant& interface : interfaces_) {
      row.push_back(FormatMedian(OutcomeOf(comparison, interface)));
      row.push_back(FormatSpeedUp(SpeedUpOf(comparison, interface)));
    }
    const Outcome& larder = comparison.outcomes.front();
    const double share = comparison.operations.value_or(0) / MedianOf(larder) / gemm_rate_;
    row.insert(row.end(),
               {FormatMilliseconds(Percentile(larder.seconds, 99)),
                share > 0 ? absl::StrFormat("%.0f%%", 100 * share) : "", NotesOn(comparison)});
    return row;
  }

  Row MeanRow() const {
    Row row(2 + rivals_.size());
    row[0] = "Geometric mean";
    row[1] = "largest";
    for (const Entrant& interface : interfaces_) {
      double logarithms = 0;
      int count = 0;
      for (const Comparison& comparison : comparisons_) {
        const std::optional<double> speed_up = SpeedUpOf(comparison, interface);
        if (!comparison.is_largest || !speed_up.has_value()) continue;
        logarithms += std::log(*speed_up);
        ++count;
      }
      row.insert(row.end(), {"", count > 0 ? FormatRatio(std::exp(logarithms / count)) : ""});
    }
    row.resize(Header().size());
    return row;
  }

  // The comparison for which `sign` times Larder's speed-up is least, or null if none has a
  // speed-up.
  const Comparison* FindLeast(int sign, bool largest_only) const {
    const Comparison* least = nullptr;
    double value = 0;
    for (const Comparison& comparison : comparisons_) {
      const std::optional<double> speed_up = SpeedUpOf(comparison, interfaces_.front());
      if (!speed_up.has_value() || (largest_only && !comparison.is_largest)) continue;
      if (least != nullptr && sign * *speed_up >= value) continue;
      least = &comparison;
      value = sign * *speed_up;
    }
    return least;
  }

  const std::vector<Comparison>& comparisons_;
  const double gemm_rate_;
  std::vector<Entrant> rivals_;
  std::vector<Entrant> interfaces_;  // Larder's, with its C++ library first.
};

}  // namespace

TextTable LayOutScoreboard(const std::vector<Comparison>& comparisons, double gemm_rate) {
  return Scoreboard(comparisons, gemm_rate).LayOut();
}

}  // namespace larder
