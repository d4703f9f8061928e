#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/types/span.h"
#include "flow/io/formats/text.h"
#include "tools/cli/command.h"
#include "tools/ctl/cache_commands.h"
#include "tools/ctl/devices_command.h"
#include "tools/ctl/model_command.h"
#include "tools/ctl/quantize_command.h"
#include "tools/ctl/size_command.h"
#include "tools/ctl/store_commands.h"
#include "tools/ctl/store_publish.h"
#include "tools/ctl/table_flags.h"

namespace larder {
namespace {

struct Subcommand {
  std::string_view words;
  std::string_view operand;  // Empty if it takes none; in brackets if it may be left out.
  std::string_view summary;
  absl::Status (*run)(const std::string& operand);
  bool takes_tables = false;
};

constexpr std::array kSubcommands = {
    Subcommand{"model", "MODEL.onnx", "Shows inputs, outputs, tables, placement and the program.",
               ShowModel},
    Subcommand{"size", "MODEL.onnx",
               "Predicts each cache size's hit rate on the sample in --input.", SizeCache},
    Subcommand{"quantize", "MODEL.onnx", "Writes a copy with smaller --rows into --output.",
               QuantizeModel, /*takes_tables=*/true},
    Subcommand{"devices", "", "Lists each backend's devices, or why it has none.",
               [](const std::string&) { return ShowDevices(); }},
    Subcommand{"cache list", "", "Lists the compile cache's entries.",
               [](const std::string&) { return ListCache(); }},
    Subcommand{"cache verify", "", "Checks every entry, and fails if one is damaged.",
               [](const std::string&) { return VerifyCache(); }},
    Subcommand{"cache prune", "", "Removes damaged entries, debris and the oldest past --max_size.",
               [](const std::string&) { return PruneCache(); }},
    Subcommand{"store import", "[SOURCE]",
               "Publishes MODEL.onnx's tables, an export, or each --table's --rows.", ImportToStore,
               /*takes_tables=*/true},
    Subcommand{"store update", "", "Publishes each --table's --rows and --delete as a child.",
               [](const std::string&) { return UpdateStore(); }, /*takes_tables=*/true},
    Subcommand{"store compact", "", "Publishes an updated generation's rows whole again.",
               [](const std::string&) { return CompactStore(); }},
    Subcommand{"store export", "DIR", "Writes a generation's tables as .npy files.",
               ExportFromStore},
    Subcommand{"store list", "", "Lists the generations in --store, or --generation's tables.",
               [](const std::string&) { return ListStore(); }},
    Subcommand{"store pin", "", "Makes readers take --generation instead of the newest.",
               [](const std::string&) { return PinInStore(); }},
    Subcommand{"store unpin", "", "Lets readers take the newest generation again.",
               [](const std::string&) { return UnpinInStore(); }},
    Subcommand{"store drop", "", "Removes --generation, or all but the --keep_newest.",
               [](const std::string&) { return DropFromStore(); }},
};

std::string Synopsis(const Subcommand& command) {
  return absl::StrCat(command.words, command.operand.empty() ? "" : " ", command.operand);
}

std::string Usage() {
  std::string text =
      "Inspects models and devices, sizes row caches, quantises tables, and looks after the "
      "compile cache and stores.\n\nUsage:\n";
  for (const Subcommand& command : kSubcommands) {
    absl::StrAppendFormat(&text, "  larder-ctl %-25s%s\n", Synopsis(command), command.summary);
  }
  return text +
         "\nExamples:\n  larder-ctl model model.onnx --device_cache=10%\n"
         "  larder-ctl size model.onnx --input=requests.csv --hit_rate=95%\n"
         "  larder-ctl quantize model.onnx --output=small --rows=int8 --input=requests.csv\n"
         "  larder-ctl store import --store=rocksdb:rows --table=items --rows=rows.npy "
         "--keys=keys.npy\n";
}

absl::Status Main(absl::Span<const std::string> arguments) {
  std::vector<std::string> choices;
  for (const Subcommand& command : kSubcommands) {
    const std::vector<std::string> words = absl::StrSplit(command.words, ' ');
    const bool with_operand = !command.operand.empty() && arguments.size() == words.size() + 1;
    const bool without = (command.operand.empty() || command.operand.starts_with('[')) &&
                         arguments.size() == words.size();
    if ((with_operand || without) && std::ranges::equal(words, arguments.first(words.size()))) {
      // Someone who asks to drop one table must not lose them all.
      if (HasTableFlags() && !command.takes_tables) {
        return absl::InvalidArgumentError(absl::StrCat(
            command.words, " takes none of --table, --rows, --keys, --delete and --width"));
      }
      return command.run(with_operand ? arguments.back() : "");
    }
    const size_t most = words.size() + (command.operand.empty() ? 0 : 1);
    if (arguments.size() > most && std::ranges::equal(words, arguments.first(words.size()))) {
      const size_t stray = HasTableFlags() ? words.size() : most;
      return absl::InvalidArgumentError(absl::StrCat(
          command.words, ": ", Quoted(arguments[stray]), " is one argument too many",
          HasTableFlags() ? "; join a flag's files with commas, and put wildcards in quotes" : ""));
    }
    choices.push_back(Synopsis(command));
  }
  return absl::InvalidArgumentError(absl::StrCat("needs one of: ", absl::StrJoin(choices, ", ")));
}

}  // namespace
}  // namespace larder

int main(int argc, char** argv) {
  return larder::RunCommand({"larder-ctl", larder::Usage(), larder::Main}, argc, argv);
}
