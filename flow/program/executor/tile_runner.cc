#include "flow/program/executor/tile_runner.h"

#include <algorithm>
#include <atomic>
#include <thread>
#include <utility>

#include "base/numbers/rounding.h"
#include "base/status.h"
#include "flow/program/executor/interpreter.h"
#include "flow/program/sizes.h"

namespace larder::program {
namespace {

// A tile's values should leave room in a second-level cache for the weights that stream by.
constexpr int64_t kTileBytes = 768 << 10;
// With fewer rows, a thread would spend its time loading weights; kernels then share out columns.
constexpr int64_t kMinTileRows = 8;
// A smaller tile is not worth handing to another core.
constexpr int64_t kMinTileBytes = 8 << 10;

}  // namespace

// The state that one thread needs to run tiles.
struct TileRunner::Worker {
  Frame frame;
  ScratchBuffers scratch;
  Interpreter interpreter;
  std::vector<PoolTask> tasks;
  int64_t bound_rows = 0;  // The number of rows that `scratch` is laid out for in this run.
  int64_t failed_tile = 0;
  absl::Status failure;
};

TileRunner::TileRunner(const Program& program, const Machine& machine,
                       const Initialized& initialized, const TilePlan& plan)
    : program_(program),
      machine_(machine),
      initialized_(initialized),
      plan_(plan),
      batch_scratch_(plan.batch_slots, machine) {}

TileRunner::~TileRunner() = default;

absl::StatusOr<int64_t> TileRunner::ChooseTileRows(const Frame& batch) {
  const int64_t rows = batch.size(plan_.rows);
  if (rows < 2 * kMinTileRows) return 0;
  LARDER_RETURN_IF_ERROR(AddWorkers(1));
  Worker& worker = *workers_.front();
  Resize(worker, batch, kMinTileRows);
  LARDER_ASSIGN_OR_RETURN(const size_t bytes, worker.scratch.Measure(worker.frame));
  const int64_t row_bytes = static_cast<int64_t>(bytes) / kMinTileRows + 1;

  const int64_t fewest_rows = std::max(kMinTileRows, kMinTileBytes / row_bytes);
  const int64_t most_rows = std::max(kMinTileRows, kTileBytes / row_bytes);
  const int64_t threads = machine_.pool->size();
  if (threads > 2 * (rows / fewest_rows)) return 0;  // Most threads would have no tile.
  const int64_t tiles =
      std::min(CeilDiv(CeilDiv(rows, most_rows), threads) * threads, rows / fewest_rows);
  return tiles > 1 ? CeilDiv(rows, tiles) : 0;
}

absl::Status TileRunner::Run(const Frame& batch, int64_t tile_rows, const LookupStage* stage,
                             const RunControl& control) {
  const int64_t rows = batch.size(plan_.rows);
  const int64_t tiles = CeilDiv(rows, tile_rows);
  const int64_t workers = std::min<int64_t>(tiles, machine_.pool->size());
  LARDER_RETURN_IF_ERROR(AddWorkers(workers));
  std::atomic<int64_t> next = 0;
  const std::thread::id caller = std::this_thread::get_id();
  machine_.pool->ParallelFor(workers, [&](int64_t index) {
    Worker& worker = *workers_[index];
    worker.bound_rows = 0;
    worker.failed_tile = tiles;
    worker.failure = absl::OkStatus();
    for (int64_t tile = next++; tile < tiles; tile = next++) {
      const RowRange range{tile * tile_rows, std::min((tile + 1) * tile_rows, rows), rows};
      if (std::this_thread::get_id() == caller) worker.failure = control.CheckNotStopped();
      if (worker.failure.ok()) worker.failure = RunTile(worker, batch, range, stage);
      if (worker.failure.ok()) continue;
      worker.failed_tile = tile;
      next = tiles;  // Every earlier tile has been taken, and the later ones cannot matter.
      break;
    }
  });
  return (*std::ranges::min_element(workers_.begin(), workers_.begin() + workers, {},
                                    &Worker::failed_tile))
      ->failure;
}

absl::Status TileRunner::AddWorkers(int64_t count) {
  while (std::ssize(workers_) < count) {
    LARDER_ASSIGN_OR_RETURN(Interpreter interpreter, Interpreter::Create(machine_));
    workers_.push_back(std::make_unique<Worker>(
        initialized_.frame, ScratchBuffers(plan_.tile_slots, machine_), std::move(interpreter)));
  }
  return absl::OkStatus();
}

void TileRunner::Resize(Worker& worker, const Frame& batch, int64_t rows) const {
  std::ranges::copy(batch.sizes(), worker.frame.sizes().begin());
  worker.frame.sizes()[plan_.rows] = rows;
  EvaluateSizes(program_, worker.frame.sizes());
}

absl::Status TileRunner::RunTile(Worker& worker, const Frame& batch, const RowRange& tile,
                                 const LookupStage* stage) const {
  const int64_t rows = tile.end - tile.begin;
  if (rows != worker.bound_rows) {
    Resize(worker, batch, rows);
    LARDER_RETURN_IF_ERROR(worker.scratch.Bind(worker.frame));
    worker.bound_rows = rows;
  }
  for (const int buffer : plan_.undivided) {
    const absl::Span<std::byte> whole = batch.MemoryOf(buffer);
    worker.frame.Bind(buffer, whole.data(), whole.size());
  }
  for (const int buffer : plan_.divided) {
    const absl::Span<std::byte> whole = batch.MemoryOf(buffer);
    const size_t row_bytes = whole.size() / tile.total;
    worker.frame.Bind(buffer, whole.data() + tile.begin * row_bytes, rows * row_bytes);
  }
  if (stage != nullptr) {
    LARDER_RETURN_IF_ERROR(stage->PoolTile(worker.frame, tile, plan_.pooled_in_tiles, worker.tasks,
                                           worker.interpreter.device_stream()));
  }
  for (const PreparedStep& step :
       absl::MakeConstSpan(initialized_.steps).subspan(plan_.first_step)) {
    LARDER_RETURN_IF_ERROR(worker.interpreter.Execute(step, worker.frame));
  }
  return absl::OkStatus();
}

}  // namespace larder::program
