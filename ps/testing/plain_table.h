// A reference implementation of EmbeddingTable, with a map in place of caches and stores. Tests
// compare real tables against it.

#ifndef LARDER_PS_TESTING_PLAIN_TABLE_H_
#define LARDER_PS_TESTING_PLAIN_TABLE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "ps/embedding_table.h"
#include "ps/optimizer.h"
#include "ps/testing/records.h"

namespace larder::ps {

// An unknown id gives zeros.
struct PlainTable {
  std::vector<float> Lookup(absl::Span<const int64_t> ids) const;
  // Supports only sum and mean pooling.
  std::vector<float> Pool(const Bags& bags) const;
  void Assign(absl::Span<const int64_t> ids, absl::Span<const float> rows);
  void ApplyGradients(absl::Span<const int64_t> ids, absl::Span<const float> gradients,
                      const Optimizer& optimizer);

  TableSchema schema;
  Records records;
  int64_t steps = 0;
};

}  // namespace larder::ps

#endif  // LARDER_PS_TESTING_PLAIN_TABLE_H_
