// Groups the rows of a table whose sequences are equally long, so that they are scored together,
// and puts the outputs back in the input's order.
//
// A source ends a batch wherever the length changes, so the batches of an unsorted input are short.
// Here they are called runs. Consecutive runs are collected in a window of bounded size, and the
// runs of one shape are joined. A run is never cut, so the rows that repeat one user's history stay
// adjacent. Only a model whose rows are independent may be given such batches.

#ifndef LARDER_FLOW_MODEL_SCORE_LENGTH_GROUPS_H_
#define LARDER_FLOW_MODEL_SCORE_LENGTH_GROUPS_H_

#include <memory>

#include "flow/io/batches/batch.h"
#include "flow/io/batches/source_options.h"
#include "flow/signature.h"

namespace larder {

// The windows that a source has given out and a sink has not yet written. The source and the sink
// share this object, and may run on different threads.
class RowWindows;

struct GroupedSource {
  std::unique_ptr<BatchSource> source;
  std::shared_ptr<RowWindows> windows;  // Null if the rows are not regrouped.
};

// Wraps `source` if the signature has a sequence among its inputs. `options` are those of
// `source`. A regrouped batch has `picked_rows`, and no kept cells. An error of `source` is
// returned after all the rows before it.
GroupedSource GroupByLength(std::unique_ptr<BatchSource> source, const Signature& signature,
                            const SourceOptions& options);

// Returns a sink that takes the outputs of the grouped source's batches, in that source's order,
// and writes them to `sink` in the input's order. `sink` must outlive the result. It fails as
// `sink` and AsRows do.
std::unique_ptr<BatchSink> InInputOrder(std::shared_ptr<RowWindows> windows, BatchSink& sink);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SCORE_LENGTH_GROUPS_H_
