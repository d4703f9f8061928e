// Arrow and what it links take as long to load as the rest of the package, and most programs read
// no table from a file. So this definition of GetTableFiles() takes the place of the library's,
// which the linker then leaves out, and loads python/table_files on the first call.

#include "absl/base/no_destructor.h"
#include "base/shared_library.h"
#include "base/status.h"
#include "flow/io/tables/table.h"

namespace larder {

absl::StatusOr<const TableFiles*> GetTableFiles() {
  static const absl::NoDestructor files([]() -> absl::StatusOr<const TableFiles*> {
    SharedLibrary library("Larder's readers of tables", {"$ORIGIN/_table_files.so"});
    auto* const get = library.Find<const TableFiles*()>("LarderTableFiles");
    LARDER_RETURN_IF_ERROR(library.status());
    return get();
  }());
  return *files;
}

}  // namespace larder
