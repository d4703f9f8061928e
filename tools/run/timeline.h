#ifndef LARDER_TOOLS_RUN_TIMELINE_H_
#define LARDER_TOOLS_RUN_TIMELINE_H_

#include <string>

#include "base/trace.h"

namespace larder {

// In the JSON Trace Event Format, which Perfetto opens.
std::string FormatTimeline(const Trace& trace);

}  // namespace larder

#endif  // LARDER_TOOLS_RUN_TIMELINE_H_
