// What a server tells Prometheus. docs/reference/serving.md lists the series.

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

// Thread-safe. A label is kept for ever, so none may be a client's own text.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void CountRequest(const std::string& model, std::string_view transport, absl::StatusCode code,
                    double seconds);
  void CountNonFinite(const std::string& model, const std::string& output, int64_t values);
  void CountHttpRefusal(int status);
  void CountRefresh(const std::string& model, bool succeeded);

  // In the text format, with the present state of the queues, generations and tables of `models`.
  std::string Render(absl::Span<const Lease> models) const;

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_METRICS_H_
