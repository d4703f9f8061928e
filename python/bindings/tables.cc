#include "python/bindings/tables.h"

#include <string_view>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "flow/io/batches/columns/input_columns.h"
#include "flow/io/formats/arrow/exchange.h"

namespace larder::python {
namespace {

ColumnBindings BindingsOf(const Bind& bind) {
  if (const auto* const text = std::get_if<std::string>(&bind)) {
    const std::vector<std::string> parts = absl::StrSplit(*text, ',', absl::SkipEmpty());
    return ValueOrRaise(WithKeywords(ColumnFlags{.bind = parts}.Parse())).bindings;
  }
  ColumnBindings bindings;
  for (const auto& [inputs, columns] : std::get<1>(bind))
    ValueOrRaise(WithKeywords(AddBinding(inputs, columns, bindings)));
  return bindings;
}

}  // namespace

absl::Status WithKeywords(const absl::Status& status) {
  std::vector<std::pair<std::string_view, std::string_view>> keywords;
  for (const std::string_view flag :
       {"--allow_changes", "--batch_size",    "--bind",    "--checkpoint_steps",
        "--clip_norm",     "--fill",          "--hex",     "--keep",
        "--label",         "--learning_rate", "--loss",    "--optimizer",
        "--output",        "--padding_rows",  "--publish", "--sample_weight",
        "--seed",          "--shuffle",       "--table_",  "--task_",
        "--trainable",     "--weight_decay"}) {
    keywords.emplace_back(flag, flag.substr(2));
  }
  return {status.code(), absl::StrReplaceAll(status.message(), keywords)};
}

ColumnOptions ColumnOptionsOf(const Bind& bind, std::vector<std::string> fill,
                              std::vector<std::string> hex) {
  ColumnOptions options = ValueOrRaise(
      WithKeywords(ColumnFlags{.fill = std::move(fill), .hex = std::move(hex)}.Parse()));
  options.bindings = BindingsOf(bind);
  return options;
}

std::set<size_t> FindColumnsInUse(const Signature& signature, const std::vector<std::string>& names,
                                  const Bind& bind) {
  const std::vector<std::string_view> cells(names.begin(), names.end());
  return ColumnsInUse(signature, BindingsOf(bind), HeaderIndex(cells));
}

ArrowTable TakeTable(const nb::capsule& capsule, std::string name) {
  ArrowArrayStream stream =
      std::exchange(*static_cast<ArrowArrayStream*>(capsule.data(kStreamCapsule)), {});
  return Call([&]() -> absl::StatusOr<ArrowTable> {
    absl::StatusOr<ArrowStream> imported = ImportArrow(stream);
    if (!imported.ok()) return Annotate(imported.status(), name);
    return ArrowTable{std::move(name), *std::move(imported)};
  });
}

}  // namespace larder::python
