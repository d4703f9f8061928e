#include "ps/trainable/table_lookup.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "ps/table_gradients.h"

namespace larder::ps {
namespace {

absl::Status CheckGradient(const ResultGradient& gradient, int64_t width, bool needs_rows) {
  const TableLookup& lookup = gradient.lookup;
  if (lookup.pools) LARDER_RETURN_IF_ERROR(lookup.bags.Validate());
  const auto rows = static_cast<int64_t>(lookup.result_rows());
  if (gradient.stride < width ||
      (rows > 0 && std::ssize(gradient.values) < (rows - 1) * gradient.stride + width)) {
    return absl::InvalidArgumentError(
        "the gradient does not have the shape of the lookup's result");
  }
  if (needs_rows && gradient.rows.size() != lookup.bags.ids.size() * width)
    return absl::InvalidArgumentError("this gradient needs the row of each id");
  return absl::OkStatus();
}

void ForEachBag(const Bags& bags,
                absl::FunctionRef<void(int64_t bag, int64_t begin, int64_t end)> visit) {
  for (int64_t bag = 0; bag < std::ssize(bags.starts); ++bag) {
    const bool is_last = bag + 1 == std::ssize(bags.starts);
    visit(bag, bags.starts[bag], is_last ? std::ssize(bags.ids) : bags.starts[bag + 1]);
  }
}

std::vector<int64_t> BagOfEachId(const Bags& bags) {
  std::vector<int64_t> numbers(bags.ids.size());
  ForEachBag(bags, [&](int64_t bag, int64_t begin, int64_t end) {
    std::fill(numbers.begin() + begin, numbers.begin() + end, bag);
  });
  return numbers;
}

std::vector<float> SharesOfMeans(const Bags& bags) {
  std::vector<float> shares(bags.ids.size());
  ForEachBag(bags, [&](int64_t, int64_t begin, int64_t end) {
    const int64_t count = std::count_if(bags.ids.begin() + begin, bags.ids.begin() + end,
                                        [&](int64_t id) { return id != bags.padding_id; });
    if (count > 0)
      std::fill(shares.begin() + begin, shares.begin() + end, 1 / static_cast<float>(count));
  });
  return shares;
}

// Returns a row for each id, which is zero in the columns where the id is not its bag's maximum.
std::vector<float> GradientsOfMaxima(const ResultGradient& gradient, int64_t width) {
  const Bags& bags = gradient.lookup.bags;
  std::vector<float> routed(gradient.rows.size());
  std::vector<int64_t> winners;
  ForEachBag(bags, [&](int64_t bag, int64_t begin, int64_t end) {
    winners.clear();
    for (int64_t i = begin; i < end; ++i) {
      if (bags.ids[i] == bags.padding_id) continue;
      winners.resize(width, i);
      for (int64_t j = 0; j < width; ++j) {
        if (gradient.rows[i * width + j] > gradient.rows[winners[j] * width + j]) winners[j] = i;
      }
    }
    for (int64_t j = 0; j < std::ssize(winners); ++j)
      routed[winners[j] * width + j] = gradient.values[bag * gradient.stride + j];
  });
  return routed;
}

}  // namespace

absl::Status CheckIdsInRange(const TableSchema& table, absl::Span<const int64_t> ids) {
  if (table.keyed) return absl::OkStatus();
  const auto rows = static_cast<uint64_t>(table.rows);
  const auto bad = std::ranges::find_if(ids, [&](uint64_t id) { return id >= rows; });
  if (bad == ids.end()) return absl::OkStatus();
  return absl::OutOfRangeError(absl::StrCat("table '", table.name, "': id ", *bad, " at position ",
                                            bad - ids.begin(), " is outside [0, ", rows, ")"));
}

absl::Status AddRowGradients(const ResultGradient& gradient, GradientSums& sums) {
  const Bags& bags = gradient.lookup.bags;
  const bool takes_maxima = gradient.lookup.pools && bags.pooling == Pooling::kMax;
  LARDER_RETURN_IF_ERROR(CheckGradient(gradient, sums.width(), takes_maxima));
  TableGradients part{.ids = bags.ids,
                      .padding_id = bags.padding_id,
                      .values = gradient.values,
                      .stride = gradient.stride};
  std::vector<int64_t> sources;
  std::vector<float> computed;
  if (takes_maxima) {
    part.values = computed = GradientsOfMaxima(gradient, sums.width());
    part.stride = 0;
  } else if (gradient.lookup.pools) {
    part.sources = sources = BagOfEachId(bags);
    part.factors = bags.weights;
    if (bags.pooling == Pooling::kMean) part.factors = computed = SharesOfMeans(bags);
  }
  return sums.Add({&part});
}

absl::Status WeightGradients(const ResultGradient& gradient, int64_t width, absl::Span<float> out) {
  const Bags& bags = gradient.lookup.bags;
  LARDER_RETURN_IF_ERROR(CheckGradient(gradient, width, /*needs_rows=*/true));
  if (!gradient.lookup.pools || bags.pooling != Pooling::kSum || out.size() != bags.ids.size())
    return absl::InvalidArgumentError("weights need a sum, and there must be one for each id");
  ForEachBag(bags, [&](int64_t bag, int64_t begin, int64_t end) {
    const float* const values = gradient.values.data() + bag * gradient.stride;
    for (int64_t i = begin; i < end; ++i) {
      out[i] = bags.ids[i] == bags.padding_id
                   ? 0
                   : std::inner_product(values, values + width, &gradient.rows[i * width], 0.0F);
    }
  });
  return absl::OkStatus();
}

}  // namespace larder::ps
