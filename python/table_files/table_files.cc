// The entry point that python/bindings/lazy_table_files.cc looks for.

#include "flow/io/tables/table.h"

extern "C" const larder::TableFiles* LarderTableFiles() {
  return larder::GetTableFiles().value_or(nullptr);
}
