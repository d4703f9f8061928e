#include "tools/run/stats.h"

#include "base/file.h"
#include "base/status.h"
#include "google/protobuf/json/json.h"

namespace larder {

absl::StatusOr<std::string> FormatStats(const RunStats& stats) {
  google::protobuf::json::PrintOptions options;
  options.add_whitespace = true;
  options.always_print_fields_with_no_presence = true;
  options.preserve_proto_field_names = true;
  options.unquote_int64_if_possible = true;
  std::string text;
  LARDER_RETURN_IF_ERROR(google::protobuf::json::MessageToJsonString(stats, &text, options));
  return text;
}

absl::StatusOr<RunStats> ReadStats(const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  RunStats stats;
  LARDER_RETURN_IF_ERROR(Annotate(google::protobuf::json::JsonStringToMessage(text, &stats), path));
  return stats;
}

}  // namespace larder
