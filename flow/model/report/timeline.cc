#include "flow/model/report/timeline.h"

#include <chrono>
#include <string_view>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

// Names come from the model, and may hold any bytes.
std::string Escaped(std::string_view text) {
  return absl::StrReplaceAll(Printable(text), {{"\\", "\\\\"}, {"\"", "\\\""}});
}

double Microseconds(Trace::Clock::duration time) {
  return std::chrono::duration<double, std::micro>(time).count();
}

}  // namespace

std::string FormatTimeline(const Trace& trace) {
  std::string json = R"({"traceEvents": [)";
  std::string_view separator = "\n";
  for (const Trace::Span& span : trace.spans()) {
    absl::StrAppendFormat(
        &json,
        R"(%s{"ph": "X", "pid": 1, "tid": %d, "cat": "%s", "name": "%s", "ts": %.3f, "dur": %.3f})",
        separator, span.thread + 1, Escaped(span.category), Escaped(span.name),
        Microseconds(span.start), Microseconds(span.duration));
    separator = ",\n";
  }
  absl::StrAppendFormat(&json, "\n], \"otherData\": {\"dropped_spans\": %d}}\n", trace.dropped());
  return json;
}

}  // namespace larder
