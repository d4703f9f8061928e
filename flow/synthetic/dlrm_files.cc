#include "flow/synthetic/dlrm_files.h"

#include <algorithm>

#include "base/status.h"
#include "flow/io/batches/open.h"
#include "flow/synthetic/dlrm_requests.h"

namespace larder {

absl::Status WriteDlrmRequests(const DlrmSpec& spec, int64_t rows, const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(const Location place, Location::ForOutput(path, FileKind::kTable));
  LARDER_ASSIGN_OR_RETURN(const auto file, CreateSink(place, {.outputs = spec.Inputs()}, {}));
  DlrmRequests requests(spec, /*seed=*/1);
  do {
    const Batch batch = {.rows = std::min(rows, kDefaultBatchSize)};
    LARDER_RETURN_IF_ERROR(file->Write(batch, requests.NextBatch(batch.rows)));
    rows -= batch.rows;
  } while (rows > 0);
  return file->Commit();
}

}  // namespace larder
