// Measures how fast a device swaps and looks up rows, compared with plain copies of the same number
// of bytes on that device.

#include <algorithm>
#include <cstring>
#include <memory>
#include <numeric>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/system.h"
#include "flow/io/formats/text_table.h"
#include "flow/synthetic/dlrm_requests.h"
#include "ps/row_cache.h"
#include "ps/store/memory_store.h"
#include "tools/bench/harness/measure.h"
#include "tools/cli/command.h"
#include "tools/cli/progress.h"
#include "tools/device_check/checks.h"

namespace larder {
namespace {

constexpr int64_t kWidth = 128;
constexpr size_t kRowSize = kWidth * sizeof(float);
// This many rows are more than a GPU's last-level cache holds.
constexpr int64_t kMaxRowsAtOnce = 1 << 17;

class Bench {
 public:
  // Each timed operation handles `count` rows.
  Bench(const CheckOptions& options, const Device& device, ThreadPool& pool, int64_t count)
      : options_(options),
        context_(*device.context),
        kernels_(*device.row_kernels),
        stream_(context_.default_stream()),
        pool_(pool),
        count_(count),
        bytes_(count_ * kRowSize) {}

  absl::StatusOr<TextTable> Run() {
    LARDER_ASSIGN_OR_RETURN(host_, context_.AllocateHost(bytes_));
    LARDER_ASSIGN_OR_RETURN(packed_, context_.Allocate(bytes_));
    std::memset(host_.data(), 0, bytes_);
    LARDER_RETURN_IF_ERROR(TimeCopiesAndSwaps());

    LARDER_ASSIGN_OR_RETURN(const Tensor rows,
                            Tensor::Allocate(DType::kFloat32, {options_.rows, kWidth}));
    std::ranges::fill(rows.values<float>(), 1);
    LARDER_ASSIGN_OR_RETURN(
        const std::shared_ptr<ps::RowStore> store,
        ps::OpenMemoryStore({.name = "bench", .rows = options_.rows, .width = kWidth},
                            {std::shared_ptr<void>(), rows.data()}));
    LARDER_RETURN_IF_ERROR(TimeLookups("Lookups, resident", {store, /*always_resident=*/true}));
    LARDER_RETURN_IF_ERROR(TimeLookups("Lookups, 10% cache", {store}));
    return table_;
  }

 private:
  struct Figure {
    std::string name;
    double seconds = 0;
  };

  // The median of what `round` returns, after a first round that does not count.
  absl::StatusOr<Figure> Measure(std::string name,
                                 absl::FunctionRef<absl::StatusOr<double>()> round) {
    progress_.Show(name);
    LARDER_RETURN_IF_ERROR(round().status());
    std::vector<double> samples;
    const Stopwatch watch;
    do {
      LARDER_ASSIGN_OR_RETURN(samples.emplace_back(), round());
    } while (watch.seconds() < options_.seconds);
    return Figure{std::move(name), Percentile(samples, 50)};
  }

  absl::StatusOr<Figure> TimeWork(std::string name, const Figure* beside,
                                  absl::FunctionRef<void()> queue) {
    const auto round = [&]() -> absl::StatusOr<double> {
      const Stopwatch watch;
      queue();
      LARDER_RETURN_IF_ERROR(stream_.Synchronize());
      return watch.seconds();
    };
    LARDER_ASSIGN_OR_RETURN(Figure figure, Measure(std::move(name), round));
    Report(figure, beside);
    return figure;
  }

  void Report(const Figure& figure, const Figure* beside, std::string hit_rate = "") {
    table_.push_back({figure.name,
                      absl::StrFormat("%.2f", static_cast<double>(bytes_) / figure.seconds / 1e9),
                      absl::StrFormat("%.2f", static_cast<double>(count_) / figure.seconds / 1e6),
                      beside == nullptr ? "" : beside->name,
                      beside == nullptr ? "" : FormatPercent(beside->seconds / figure.seconds),
                      std::move(hit_rate)});
  }

  void Upload() { stream_.Copy(CopyKind::kHostToDevice, packed_.data(), host_.data(), bytes_); }
  void Download() { stream_.Copy(CopyKind::kDeviceToHost, host_.data(), packed_.data(), bytes_); }

  absl::Status TimeCopiesAndSwaps() {
    std::vector<int64_t> slots(4 * count_);
    std::iota(slots.begin(), slots.end(), 0);
    std::shuffle(slots.begin(), slots.end(), std::mt19937_64(1));
    LARDER_ASSIGN_OR_RETURN(const Buffer cache, context_.Allocate(slots.size() * kRowSize));
    LARDER_ASSIGN_OR_RETURN(const Buffer list, context_.Allocate(count_ * sizeof(int64_t)));
    stream_.Copy(CopyKind::kHostToDevice, list.data(), slots.data(), list.size());

    LARDER_ASSIGN_OR_RETURN(const Figure up,
                            TimeWork("Copy to device", nullptr, [&] { Upload(); }));
    LARDER_ASSIGN_OR_RETURN(const Figure down,
                            TimeWork("Copy to host", nullptr, [&] { Download(); }));
    LARDER_ASSIGN_OR_RETURN(copy_within_, TimeWork("Copy within device", nullptr, [&] {
                              stream_.Copy(CopyKind::kDeviceToDevice, cache.data(), packed_.data(),
                                           bytes_);
                            }));

    // A device that runs no code swaps straight between its slots and the host.
    const bool computes_on_rows = kernels_.computes_on_rows();
    const RowList rows = {reinterpret_cast<uintptr_t>(cache.data()), kRowSize,
                          computes_on_rows ? reinterpret_cast<int64_t*>(list.data()) : slots.data(),
                          count_};
    std::byte* const packed = computes_on_rows ? packed_.data() : host_.data();
    const auto swap_in = [&] { kernels_.SwapIn(stream_, packed, rows, kRowSize); };
    const auto swap_out = [&] { kernels_.SwapOut(stream_, rows, packed, kRowSize); };
    const auto from_host = [&] {
      if (computes_on_rows) Upload();
      swap_in();
    };
    const auto to_host = [&] {
      swap_out();
      if (computes_on_rows) Download();
    };
    LARDER_RETURN_IF_ERROR(TimeWork("Swap in from host", &up, from_host).status());
    LARDER_RETURN_IF_ERROR(TimeWork("Swap out to host", &down, to_host).status());
    if (!computes_on_rows) return absl::OkStatus();
    LARDER_RETURN_IF_ERROR(TimeWork("Swap in, kernel alone", &copy_within_, swap_in).status());
    return TimeWork("Swap out, kernel alone", &copy_within_, swap_out).status();
  }

  // Times a lookup from ids on the host to rows on the device. If the device runs kernels, the time
  // includes gathering the rows.
  absl::StatusOr<double> TimeLookup(ps::RowCache& cache, const ps::Lookup& lookup,
                                    ps::Workspace& workspace) {
    const Stopwatch watch;
    LARDER_ASSIGN_OR_RETURN(ps::Lease lease, cache.Acquire({lookup}, stream_, workspace));
    if (kernels_.computes_on_rows()) {
      kernels_.Pool(stream_, {{.rows = lease.rows(0),
                               .width = kWidth,
                               .bag_count = count_,
                               .output = reinterpret_cast<float*>(packed_.data()),
                               .output_stride = kWidth}});
    }
    LARDER_RETURN_IF_ERROR(stream_.Synchronize());
    lease = {};
    return watch.seconds();
  }

  absl::Status TimeLookups(std::string name, const ps::TableOptions& options) {
    constexpr int kRoundsToFillTheCache = 16;
    LARDER_ASSIGN_OR_RETURN(const auto cache,
                            ps::RowCache::Create(context_, kernels_, pool_,
                                                 {CacheSize::Percent(10), CacheSize::Bytes(0)}));
    LARDER_ASSIGN_OR_RETURN(const auto tables, cache->AddTables({options}));
    cache->WaitUntilIdle();
    ps::Table& table = *tables.front();
    ps::Workspace workspace;
    DlrmRequests requests({.tables = 1, .rows = options_.rows}, /*seed=*/1);
    const auto round = [&] {
      const Tensor ids = requests.NextBatch(count_).back();
      return TimeLookup(*cache, {&table, ids.values<int64_t>()}, workspace);
    };
    for (int i = 0; i < kRoundsToFillTheCache; ++i) LARDER_RETURN_IF_ERROR(round().status());
    const ps::TableStats before = table.stats();
    LARDER_ASSIGN_OR_RETURN(const Figure figure, Measure(std::move(name), round));
    const ps::TableStats after = table.stats();
    Report(figure, &copy_within_,
           FormatPercent(static_cast<double>(after.device_hits - before.device_hits) /
                         static_cast<double>(after.lookups - before.lookups)));
    return absl::OkStatus();
  }

  const CheckOptions& options_;
  Context& context_;
  RowKernels& kernels_;
  Stream& stream_;
  ThreadPool& pool_;
  const int64_t count_;
  const size_t bytes_;
  Buffer host_;
  Buffer packed_;
  Figure copy_within_;
  ProgressLine progress_;
  TextTable table_ = {
      {"Work", "GB/s", "Million rows/s", "Beside", "Share of its speed", "Hit rate"}};
};

// The device's name and the backend's description of it, so that the figures record which card they
// came from.
std::string Describe(const Device& device, absl::Span<const Backend> backends) {
  const std::string& name = device.context->properties().name;
  for (const Backend& backend : backends) {
    if (!name.starts_with(backend.kind)) continue;
    for (const DeviceInfo& info : backend.list().value_or(std::vector<DeviceInfo>())) {
      if (name == backend.kind || name == absl::StrCat(backend.kind, ":", info.ordinal)) {
        return absl::StrCat(name, " (", info.description, ")");
      }
    }
  }
  return name;
}

}  // namespace

absl::Status Benchmark(const CheckOptions& options) {
  const RuntimeOptions& runtime = options.runtime;
  if (options.rows * kRowSize > static_cast<size_t>(AvailableMemory())) {
    return absl::ResourceExhaustedError("the host has no room for a table of so many --rows");
  }
  ThreadPool pool(runtime.threads > 0 ? runtime.threads : UsableCores());
  for (const std::string_view name : absl::StrSplit(runtime.device, ',')) {
    LARDER_ASSIGN_OR_RETURN(const Device device, OpenDevice(name, runtime.backends, pool));
    LARDER_RETURN_IF_ERROR(device.context->MakeCurrent());
    const int64_t count = std::min(options.rows / 16, kMaxRowsAtOnce);
    LARDER_ASSIGN_OR_RETURN(TextTable table, Bench(options, device, pool, count).Run());
    LARDER_RETURN_IF_ERROR(Print(absl::StrFormat(
        "\n%s: %d rows at a time, of %d rows of float32 x %d; lookups follow Zipf 1.05\n\n%s",
        Describe(device, runtime.backends), count, options.rows, kWidth,
        FormatMarkdownTable(std::move(table)))));
  }
  return absl::OkStatus();
}

}  // namespace larder
