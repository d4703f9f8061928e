#include "flow/serve/metrics.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flow/io/formats/text.h"
#include "flow/model/hit_rate.h"
#include "prometheus/counter.h"
#include "prometheus/family.h"
#include "prometheus/histogram.h"
#include "prometheus/labels.h"
#include "prometheus/metric_family.h"
#include "prometheus/text_serializer.h"

namespace larder::serve {
namespace {

using prometheus::MetricFamily;
using prometheus::MetricType;

constexpr std::array kLatencyBounds = {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025,
                                       0.05,   0.1,     0.25,   0.5,   1.0,    2.5,   5.0,  10.0};

struct TableSeries {
  const char* name;
  const char* help;
  int64_t TableReport::* field;
  MetricType type = MetricType::Counter;
  double scale = 1;
};

constexpr std::array kTableSeries = {
    TableSeries{"larder_table_lookups_total", "Ids looked up, repeats included.",
                &TableReport::lookups},
    TableSeries{"larder_table_unknown_ids_total", "Ids that the table lacks, repeats included.",
                &TableReport::unknown_ids},
    TableSeries{"larder_table_substitutes_total", "Unknown ids that were given another row.",
                &TableReport::substitutes},
    TableSeries{"larder_table_wraps_total", "Negative ids that counted from the end.",
                &TableReport::wraps},
    TableSeries{"larder_table_device_hits_total", "Ids found on the device.",
                &TableReport::device_hits},
    TableSeries{"larder_table_host_hits_total", "Ids found in the host cache.",
                &TableReport::host_hits},
    TableSeries{"larder_table_evictions_total", "Rows evicted.", &TableReport::evictions},
    TableSeries{"larder_table_cache_bytes", "Bytes held in the caches.", &TableReport::cache_bytes,
                MetricType::Gauge},
    TableSeries{"larder_table_store_reads_total", "Rows fetched from the store.",
                &TableReport::store_reads},
    TableSeries{"larder_table_store_calls_total", "Calls to the store.", &TableReport::store_calls},
    TableSeries{"larder_table_store_errors_total", "Calls to the store that failed.",
                &TableReport::store_errors},
    TableSeries{"larder_table_store_seconds_total", "Time spent in calls to the store.",
                &TableReport::store_nanoseconds, MetricType::Counter, 1e-9},
};

prometheus::Labels LabelsOf(const ModelLabel& model, prometheus::Labels others = {}) {
  others["model"] = model.name;
  if (!model.version.empty()) others["version"] = model.version;
  return others;
}

void AddSample(MetricFamily& family, const prometheus::Labels& labels, double value) {
  prometheus::ClientMetric sample = {.counter = {value}, .gauge = {value}};
  for (const auto& [name, text] : labels) sample.label.push_back({name, text});
  family.metric.push_back(std::move(sample));
}

void AppendQueues(absl::Span<const ModelHandle> models, std::vector<MetricFamily>& out) {
  MetricFamily versions = {"larder_model_info", "A version in service.", MetricType::Gauge};
  MetricFamily in_flight = {"larder_requests_in_flight", "Requests accepted and not yet ended.",
                            MetricType::Gauge};
  MetricFamily depths = {"larder_queue_depth", "Messages waiting in a queue.", MetricType::Gauge};
  MetricFamily hot_ids = {"larder_warm_start_ids", "Hot ids that the version began to load.",
                          MetricType::Gauge};
  for (const ModelHandle& model : models) {
    const ModelLabel label = model->Label();
    const sched::PipelineStats stats = model->service->pipeline().stats();
    AddSample(versions, LabelsOf({label.name, model->metadata.version}), 1);
    AddSample(in_flight, LabelsOf(label), static_cast<double>(stats.in_flight));
    AddSample(hot_ids, LabelsOf(label), static_cast<double>(model->warm_start_ids));
    for (const sched::QueueStats& queue : stats.queues) {
      AddSample(depths, LabelsOf(label, {{"queue", Printable(queue.name)}}),
                static_cast<double>(queue.depth));
    }
  }
  out.insert(out.end(), {versions, in_flight, depths, hot_ids});
}

template <typename Clock, typename Duration>
double SecondsSince(std::chrono::time_point<Clock, Duration> time) {
  // A generation's time comes from its writer's clock, which may be ahead.
  return std::max(0.0, std::chrono::duration<double>(Clock::now() - time).count());
}

void AppendGenerations(absl::Span<const ModelHandle> models, std::vector<MetricFamily>& out) {
  MetricFamily numbers = {"larder_generation", "The generation in service.", MetricType::Gauge};
  MetricFamily ages = {"larder_generation_age_seconds", "Since that generation was made.",
                       MetricType::Gauge};
  MetricFamily pins = {"larder_generation_pinned", "1 if newer generations are passed over.",
                       MetricType::Gauge};
  for (const ModelHandle& model : models) {
    const std::vector<GenerationReport> generations = model->service->Generations();
    for (const GenerationReport& generation : generations) {
      prometheus::Labels labels = LabelsOf(model->Label());
      if (generations.size() > 1) labels["table"] = Printable(generation.tables.front());
      const std::chrono::sys_seconds created{std::chrono::seconds(generation.created_unix_seconds)};
      AddSample(numbers, labels, static_cast<double>(generation.number));
      AddSample(ages, labels, SecondsSince(created));
      AddSample(pins, labels, generation.pinned ? 1 : 0);
    }
  }
  out.insert(out.end(), {numbers, ages, pins});
}

// How each model's refreshes have gone. Thread-safe.
class Refreshes {
 public:
  void Count(const ModelLabel& model, bool succeeded) {
    const std::scoped_lock lock(mutex_);
    History& history = histories_[model];
    history.failures += succeeded ? 0 : 1;
    if (succeeded) history.last_success = std::chrono::steady_clock::now();
  }

  void Append(absl::Span<const ModelHandle> models, std::vector<MetricFamily>& out) {
    MetricFamily failures = {"larder_refresh_failures_total",
                             "Polls of a model's stores that failed.", MetricType::Counter};
    MetricFamily ages = {"larder_refresh_age_seconds", "Since the last good poll, or the load.",
                         MetricType::Gauge};
    const std::scoped_lock lock(mutex_);
    for (const ModelHandle& model : models) {
      if (!model->reads_store) continue;
      const ModelLabel label = model->Label();
      const History& history = histories_[label];
      AddSample(failures, LabelsOf(label), static_cast<double>(history.failures));
      AddSample(ages, LabelsOf(label),
                SecondsSince(std::max(history.last_success, model->loaded_at)));
    }
    out.insert(out.end(), {failures, ages});
  }

 private:
  struct History {
    int64_t failures = 0;
    std::chrono::steady_clock::time_point last_success;
  };

  std::mutex mutex_;
  std::map<ModelLabel, History> histories_;
};

void AppendTables(absl::Span<const ModelHandle> models, std::vector<MetricFamily>& out) {
  const size_t first = out.size();
  for (const TableSeries& series : kTableSeries) {
    out.push_back({series.name, series.help, series.type});
  }
  MetricFamily hit_ratios = {"larder_table_hit_ratio",
                             "The share of ids found in either cache since the model was loaded.",
                             MetricType::Gauge};
  MetricFamily resident = {"larder_table_resident",
                           "1 if the table is resident, and 0 if it is cached.", MetricType::Gauge};
  for (const ModelHandle& model : models) {
    for (const TableReport& table : model->service->Tables()) {
      const prometheus::Labels labels =
          LabelsOf(model->Label(), {{"table", Printable(table.name)}});
      for (size_t i = 0; i < kTableSeries.size(); ++i) {
        const TableSeries& series = kTableSeries[i];
        AddSample(out[first + i], labels, static_cast<double>(table.*series.field) * series.scale);
      }
      if (const auto rate = HitRateOf({table})) AddSample(hit_ratios, labels, *rate);
      AddSample(resident, labels, table.cached ? 0 : 1);
    }
  }
  out.push_back(std::move(hit_ratios));
  out.push_back(std::move(resident));
}

}  // namespace

struct Metrics::Families {
  prometheus::Family<prometheus::Counter> requests{
      "larder_requests_total", "Inference requests, by how they ended.", {}};
  prometheus::Family<prometheus::Histogram> latency{
      "larder_request_seconds", "From a request's last byte to its encoded outputs.", {}};
  prometheus::Family<prometheus::Counter> non_finite{
      "larder_non_finite_outputs_total", "Output elements that were NaN or infinite.", {}};
  prometheus::Family<prometheus::Counter> http_refusals{
      "larder_http_refusals_total", "HTTP requests turned away before they were decoded.", {}};
  Refreshes refreshes;
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {}
Metrics::~Metrics() = default;

void Metrics::CountRequest(const ModelLabel& model, std::string_view transport,
                           absl::StatusCode code, double seconds) {
  families_->requests
      .Add(LabelsOf(model, {{"status", absl::StatusCodeToString(code)},
                            {"transport", std::string(transport)}}))
      .Increment();
  if (code != absl::StatusCode::kOk) return;
  families_->latency.Add(LabelsOf(model), std::vector(kLatencyBounds.begin(), kLatencyBounds.end()))
      .Observe(seconds);
}

void Metrics::CountNonFinite(const ModelLabel& model, const std::string& output, int64_t values) {
  families_->non_finite.Add(LabelsOf(model, {{"output", Printable(output)}}))
      .Increment(static_cast<double>(values));
}

void Metrics::CountHttpRefusal(int status) {
  families_->http_refusals.Add({{"status", absl::StrCat(status)}}).Increment();
}

void Metrics::CountRefresh(const ModelLabel& model, bool succeeded) {
  families_->refreshes.Count(model, succeeded);
}

std::string Metrics::Render(absl::Span<const ModelHandle> models) const {
  std::vector<MetricFamily> all;
  for (const std::vector<MetricFamily>& some :
       {families_->requests.Collect(), families_->latency.Collect(),
        families_->non_finite.Collect(), families_->http_refusals.Collect()}) {
    all.insert(all.end(), some.begin(), some.end());
  }
  AppendQueues(models, all);
  AppendGenerations(models, all);
  families_->refreshes.Append(models, all);
  AppendTables(models, all);
  return prometheus::TextSerializer().Serialize(all);
}

}  // namespace larder::serve
