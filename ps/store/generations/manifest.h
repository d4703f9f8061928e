// A generation's record, as every store keeps it: lines of fields that are split by tabs and
// C-escaped. The first line has the format of the record and of the rows.
//
//   larder-tables  1
//   generation     NAMESPACE  NUMBER  STAMP  CREATED  published|unfinished|resumable  FINGERPRINT
//   parent         NUMBER  STAMP                                                    (not an import)
//   beneath        NUMBER  STAMP                                                    (an update's)
//   table          NAME  ROWS  WIDTH  float32|float16  dense|keyed  STATE_WIDTH     (any number)
//   layer          TABLE_INDEX  UPSERTS  DELETES  STORED_ROWS                       (an update's)
//   note           KEY  VALUE                                                       (any number)
//   sha256         DIGEST OF THE LINES ABOVE

#ifndef LARDER_PS_STORE_GENERATIONS_MANIFEST_H_
#define LARDER_PS_STORE_GENERATIONS_MANIFEST_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ps/store/generation.h"

namespace larder::ps {

std::string EncodeManifest(const Generation& generation);

// FailedPrecondition for another format; DataLoss for anything that EncodeManifest did not write.
absl::StatusOr<Generation> DecodeManifest(std::string_view text);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_GENERATIONS_MANIFEST_H_
