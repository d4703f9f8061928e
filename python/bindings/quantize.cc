// The submodule `larder._core.quantize`, which runs the job of `larder-ctl quantize`.

#include <string>

#include "flow/model/quantize/quantize_job.h"
#include "nanobind/stl/string.h"
#include "python/bindings/calls.h"
#include "python/bindings/store_calls.h"
#include "python/bindings/submodules.h"

namespace larder::python {
namespace {

nb::tuple QuantizeFile(const nb::bytes& model, const nb::bytes& output, const std::string& rows,
                       const nb::bytes& sample) {
  const QuantizeJob job = {.model = BytesIn(model),
                           .output = BytesIn(output),
                           .rows = rows,
                           .sample = BytesIn(sample),
                           .progress = StopIfInterrupted};
  const QuantizeReport report = Call([&] { return RunQuantizeJob(job); });
  nb::list tables;
  for (const QuantizedTable& table : report.tables) {
    tables.append(nb::make_tuple(TextOf(table.name), table.format_after.ToString(),
                                 table.bytes_before, table.bytes_after, table.left_because));
  }
  nb::list drifts;
  for (const OutputDrift& drift : report.drifts) {
    drifts.append(nb::make_tuple(TextOf(drift.output), drift.elements, drift.changed, drift.mean,
                                 drift.largest));
  }
  return nb::make_tuple(nb::bytes(report.model.data(), report.model.size()), tables, drifts);
}

}  // namespace

void DefineQuantize(nb::module_ quantize) { quantize.def("run", QuantizeFile); }

}  // namespace larder::python
