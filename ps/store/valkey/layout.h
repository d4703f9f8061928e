// Decides how each table of a generation is laid out in Valkey, and opens it accordingly.
//
// Key K of table T is named "larder:NAMESPACE/N:STAMP:T:K". The manifest has one note for each
// table. "store.buckets.T" gives the table's number of hashes (bucket_rows.h). In format 2, a table
// may instead have "store.chunk_rows.T", the number of records in each string (chunk_rows.h).

#ifndef LARDER_PS_STORE_VALKEY_LAYOUT_H_
#define LARDER_PS_STORE_VALKEY_LAYOUT_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ps/store/generation.h"
#include "ps/store/valkey/client.h"
#include "ps/store/valkey/table_rows.h"

namespace larder::ps::valkey {

// The prefix of all of a generation's keys.
std::string KeyPrefix(const Generation& generation);

// Adds the notes to a new generation, and raises its format to 2 if a table needs that.
void PlanLayout(Generation& generation);

// Opens each stored table of a generation that went through PlanLayout.
absl::StatusOr<std::vector<std::shared_ptr<TableRows>>> OpenTableRows(
    const Generation& generation, const std::shared_ptr<Client>& client);

}  // namespace larder::ps::valkey

#endif  // LARDER_PS_STORE_VALKEY_LAYOUT_H_
