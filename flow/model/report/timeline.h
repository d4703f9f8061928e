// Formats a trace as the timeline file that --trace writes.

#ifndef LARDER_FLOW_MODEL_REPORT_TIMELINE_H_
#define LARDER_FLOW_MODEL_REPORT_TIMELINE_H_

#include <string>

#include "base/trace.h"

namespace larder {

// Returns the trace in the JSON Trace Event Format, which Perfetto opens.
std::string FormatTimeline(const Trace& trace);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_REPORT_TIMELINE_H_
