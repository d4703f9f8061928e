// Scores a batch that ranks many items for each user, with a program that computes the user's part
// once. The compiler does that by itself where the model broadcasts a user of one row. This file
// covers the batches in which only the inputs show it:
//
// - The caller repeats the user in every row. Each run of rows (see row_runs.h) is then scored by a
//   program that takes the repeated fields from the run's first row.
// - The caller gives some inputs one row, where the model allows any number and broadcasts them.

#ifndef LARDER_FLOW_MODEL_RANKING_H_
#define LARDER_FLOW_MODEL_RANKING_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/model/compile/input_forms.h"
#include "flow/model/runnable.h"
#include "flow/model/variants.h"

namespace larder {

// A batch, cut into the parts that one of those programs scores.
struct RankedBatch {
  struct Part {
    int64_t first_row = 0;
    std::vector<Tensor> inputs;
  };

  // As Runnable's methods, for the whole batch.
  absl::StatusOr<std::vector<Tensor>> Run(const program::RunControl& control) const;
  void Prefetch() const;

  std::shared_ptr<const Runnable> runnable;
  std::vector<Part> parts;
};

// Compiles the programs as batches call for them, and keeps a few. Thread-safe. The arguments that
// the constructor takes by reference must outlive this object.
class RankingPrograms {
 public:
  // `usual` is the program for `form`, and `signature` is the model's.
  RankingPrograms(const Variants& variants, const Runnable& usual, const Signature& signature,
                  InputForm form);

  // A prefetch runs ahead of the batches, and only behind a cache. It therefore compiles nothing,
  // or the cache's size could decide which program scores a batch.
  enum class Purpose : uint8_t { kRun, kPrefetch };

  // Empty if the usual program is the better choice, and for inputs that it should refuse.
  std::optional<RankedBatch> Rank(absl::Span<const Tensor> inputs, Purpose purpose);

 private:
  // Which of `fields_` belong to the user.
  struct Pattern {
    bool IsPartOf(const Pattern& other) const;
    Pattern CommonPartWith(const Pattern& other) const;
    int64_t size() const;

    // Whether their inputs have one row, rather than repeating it.
    bool has_one_row = false;
    std::vector<bool> fields;

    friend bool operator==(const Pattern&, const Pattern&) = default;
  };

  struct Specialized {
    Pattern pattern;
    std::shared_ptr<const Runnable> runnable;
    // The inputs whose first row the program takes in addition.
    std::vector<int> first_rows;
    // The mean length of runs from which scoring them one by one pays.
    int64_t shortest_run = 0;
  };

  struct Choice {
    // The best program that is kept, if any fits.
    std::shared_ptr<const Specialized> ready;
    // A pattern to compile first, and the place in `kept_` for its program.
    std::optional<Pattern> wanted;
    size_t place = 0;
  };

  std::optional<RankedBatch> RankWithOneRow(absl::Span<const Tensor> inputs, Purpose purpose);
  std::optional<RankedBatch> RankRuns(absl::Span<const Tensor> inputs, int64_t rows,
                                      Purpose purpose);
  RankedBatch::Part PartOf(absl::Span<const Tensor> inputs, const Specialized& specialized,
                           int64_t begin, std::optional<int64_t> end) const;

  std::shared_ptr<const Specialized> ProgramFor(const Pattern& pattern, Purpose purpose);
  Choice Choose(const Pattern& pattern);
  absl::StatusOr<std::shared_ptr<const Specialized>> Specialize(const Pattern& pattern) const;

  const Variants& variants_;
  const Runnable& usual_;
  const Signature& signature_;
  const InputForm form_;
  std::vector<program::Field> fields_;
  // Whether a batch can be cut into runs along the first axes of its inputs.
  bool splits_ = false;

  // One program is compiled at a time. Batches whose programs are ready do not wait for it.
  std::mutex compile_mutex_;
  std::mutex mutex_;  // Guards the members below.
  std::vector<std::shared_ptr<const Specialized>> kept_;
  // The patterns whose programs would save too little, or could not be made.
  std::vector<Pattern> rejected_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_RANKING_H_
