// Encodes and decodes a manifest, the description of a generation that every backend stores. A
// manifest is lines of tab-separated, C-escaped fields. The first line gives the format version of
// both the manifest and the rows.
//
//   larder-tables  FORMAT
//   generation     NAMESPACE  NUMBER  STAMP  CREATED  published|unfinished|resumable  FINGERPRINT
//   parent         NUMBER  STAMP                                                    (not an import)
//   beneath        NUMBER  STAMP                                                    (an update's)
//   table          NAME  ROWS  WIDTH  ROW_FORMAT  dense|keyed  STATE_WIDTH          (any number)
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

// The format to state for tables that a driver lays out in format `least`. Format 3 is format 2
// with rows other than float32 and float16, which older releases must refuse.
int FormatFor(const GenerationSpec& spec, int least);

std::string EncodeManifest(const Generation& generation);

// FailedPrecondition for a newer format; DataLoss for anything that EncodeManifest did not write.
absl::StatusOr<Generation> DecodeManifest(std::string_view text);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_GENERATIONS_MANIFEST_H_
