#include "ps/testing/plain_table.h"

#include <map>

#include "device/row_format.h"
#include "device/update_row.h"

namespace larder::ps {
namespace {

std::byte* BytesOf(std::string& text) { return reinterpret_cast<std::byte*>(text.data()); }

}  // namespace

std::vector<float> PlainTable::Lookup(absl::Span<const int64_t> ids) const {
  std::vector<float> rows(ids.size() * schema.width);
  for (size_t i = 0; i < ids.size(); ++i) {
    const auto found = records.find(ids[i]);
    if (found == records.end()) continue;
    DecodeRow(schema.type, reinterpret_cast<const std::byte*>(found->second.data()),
              absl::MakeSpan(rows).subspan(i * schema.width, schema.width));
  }
  return rows;
}

std::vector<float> PlainTable::Pool(const Bags& bags) const {
  const std::vector<float> rows = Lookup(bags.ids);
  std::vector<float> pooled;
  for (size_t bag = 0; bag < bags.starts.size(); ++bag) {
    const int64_t end = bag + 1 < bags.starts.size() ? bags.starts[bag + 1] : std::ssize(bags.ids);
    for (int64_t column = 0; column < schema.width; ++column) {
      float sum = 0;
      float count = 0;
      for (int64_t i = bags.starts[bag]; i < end; ++i) {
        if (bags.ids[i] == bags.padding_id) continue;
        sum += rows[i * schema.width + column] * (bags.weights.empty() ? 1 : bags.weights[i]);
        ++count;
      }
      pooled.push_back(bags.pooling == Pooling::kMean && count > 0 ? sum / count : sum);
    }
  }
  return pooled;
}

void PlainTable::Assign(absl::Span<const int64_t> ids, absl::Span<const float> rows) {
  for (size_t i = 0; i < ids.size(); ++i) {
    std::string& record = records[ids[i]] = std::string(schema.record_size(), '\0');
    EncodeRow(schema.type, rows.subspan(i * schema.width, schema.width), BytesOf(record));
  }
}

void PlainTable::ApplyGradients(absl::Span<const int64_t> ids, absl::Span<const float> gradients,
                                const Optimizer& optimizer) {
  std::map<int64_t, std::vector<float>> sums;
  for (size_t i = 0; i < gradients.size(); ++i) {
    std::vector<float>& sum = sums[ids[i / schema.width]];
    sum.resize(schema.width);
    sum[i % schema.width] += gradients[i];
  }
  const UpdateRule rule = optimizer.RuleForStep(++steps);
  for (const auto& [id, sum] : sums) {
    std::vector<float> values = Lookup({id});
    values.resize(schema.width + schema.state_width);
    const absl::Span<float> row = absl::MakeSpan(values).first(schema.width);
    const absl::Span<float> state = absl::MakeSpan(values).last(schema.state_width);
    std::string& record = records[id];
    record.resize(schema.record_size());
    DecodeRow(DType::kFloat32, BytesOf(record) + schema.row_size(), state);
    UpdateRow(rule, schema.width, sum.data(), values.data());
    EncodeRow(schema.type, row, BytesOf(record));
    EncodeRow(DType::kFloat32, state, BytesOf(record) + schema.row_size());
  }
}

}  // namespace larder::ps
