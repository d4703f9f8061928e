// Test helpers that turn plain maps of records into the inputs of Import and Update.

#ifndef LARDER_PS_TESTING_CHANGES_H_
#define LARDER_PS_TESTING_CHANGES_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ps/store/row_store.h"
#include "ps/store/update.h"
#include "ps/testing/records.h"

namespace larder::ps {

// A dense or keyed source for Import. Its Scan yields each of `blocks` in turn, and its Read fails.
std::shared_ptr<RowStore> SourceOf(TableSchema schema, std::vector<Records> blocks);

TableChanges ChangesOf(std::string table, Records upserts, std::vector<int64_t> deletes = {});

}  // namespace larder::ps

#endif  // LARDER_PS_TESTING_CHANGES_H_
