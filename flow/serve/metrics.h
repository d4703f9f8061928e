// The server's Prometheus metrics. docs/reference/serving.md lists the series.

#ifndef LARDER_FLOW_SERVE_METRICS_H_
#define LARDER_FLOW_SERVE_METRICS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "flow/serve/repository/repository.h"

namespace larder::serve {

// Thread-safe, and no method fails. Label values are copied and kept for ever, so text that a
// client chose must never become a label.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void CountRequest(const ModelLabel& model, std::string_view transport, absl::StatusCode code,
                    double seconds);
  void CountNonFinite(const ModelLabel& model, const std::string& output, int64_t values);
  void CountHttpRefusal(int status);
  void CountRefresh(const ModelLabel& model, bool succeeded);

  // Returns all metrics in Prometheus's text format, including the current state of the queues,
  // generations and tables of `models`.
  std::string Render(absl::Span<const ModelHandle> models) const;

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_METRICS_H_
