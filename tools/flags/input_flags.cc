#include "tools/flags/input_flags.h"

#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "tools/cli/repeated_flag.h"

ABSL_FLAG(
    larder::RepeatedFlag, input, {},
    "The rows: a Parquet, Arrow, CSV or JSON Lines file, a folder or wildcard of such parts, - "
    "for standard input, or a folder that holds <input name>.npy. Repeat it for more parts.");
ABSL_FLAG(std::vector<std::string>, columns, {},
          "Names all the columns of a CSV file that has no header: label,I1..I13,C1..C26.");
ABSL_FLAG(std::vector<std::string>, bind, {},
          "Feeds inputs from columns of other names: user_id=uid,dense=I1..I13,age.");
ABSL_FLAG(std::vector<std::string>, fill, {},
          "What an empty or null cell means, which is otherwise an error: I1..I13=0,city=unknown.");
ABSL_FLAG(std::vector<std::string>, hex, {}, "Columns of hexadecimal ids: C1..C26.");
ABSL_FLAG(std::string, separator, "",
          "What divides the cells of a CSV file, such as :: or \\t. Default: as the header shows.");
ABSL_FLAG(std::string, decimal, "",
          "The decimal mark, . or , for a file with numbers such as 1,234 that have two readings.");

namespace larder {

Paths InputFromFlags() { return absl::GetFlag(FLAGS_input).values; }

ColumnFlags ColumnsFromFlags() {
  return {.columns = absl::GetFlag(FLAGS_columns),
          .bind = absl::GetFlag(FLAGS_bind),
          .fill = absl::GetFlag(FLAGS_fill),
          .hex = absl::GetFlag(FLAGS_hex),
          .separator = absl::GetFlag(FLAGS_separator),
          .decimal = absl::GetFlag(FLAGS_decimal)};
}

}  // namespace larder
