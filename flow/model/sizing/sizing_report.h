// Describes a miss curve for people to read, as `larder-ctl size` does. The functions keep no
// state, are thread-safe and cannot fail. The curve must come from a CacheSimulation.

#ifndef LARDER_FLOW_MODEL_SIZING_SIZING_REPORT_H_
#define LARDER_FLOW_MODEL_SIZING_SIZING_REPORT_H_

#include <string>

#include "flow/io/formats/plot.h"
#include "flow/model/sizing/miss_curve.h"

namespace larder {

// Plots all misses and the first-time misses against the cache's size.
Plot PlotOf(const MissCurve& curve);

// Returns a table of the curve, its plot, and the smallest size that reaches `hit_rate`, which is
// from 0 to 1. If no cache reaches that rate, says why not.
std::string FormatSizingReport(const MissCurve& curve, double hit_rate);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SIZING_SIZING_REPORT_H_
