// Defines GetTableFiles() on the Arrow library.

#include <utility>

#include "absl/base/no_destructor.h"
#include "flow/io/tables/files/file_reader.h"
#include "flow/io/tables/files/file_writer.h"

namespace larder {
namespace {

class ArrowFiles final : public TableFiles {
 public:
  absl::StatusOr<std::unique_ptr<TableReader>> Open(const std::string& path, std::string name,
                                                    const TextOptions& options) const override {
    return OpenTableFile(path, std::move(name), options);
  }

  absl::StatusOr<std::unique_ptr<TableWriter>> Create(TableOutput output) const override {
    return CreateTableFile(output);
  }
};

}  // namespace

absl::StatusOr<const TableFiles*> GetTableFiles() {
  static const absl::NoDestructor<ArrowFiles> files;
  return files.get();
}

}  // namespace larder
