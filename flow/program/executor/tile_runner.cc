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

// The frame and the memory in which one thread runs one band, or one tile, after another.
class TileRunner::Part {
 public:
  Part(const TileRunner& runner, const PartBuffers& buffers)
      : runner_(runner),
        buffers_(buffers),
        frame_(runner.initialized_.frame),
        scratch_(buffers.slots, runner.machine_) {}

  const Frame& frame() const { return frame_; }

  // Must be called before each batch, whose sizes may differ from the last batch's.
  void Reset() { rows_ = 0; }

  // Makes the frame hold a range of the rows of `whole`.
  absl::Status Enter(const Frame& whole, const RowRange& range) {
    const int64_t rows = range.end - range.begin;
    if (rows != rows_) {
      std::ranges::copy(whole.sizes(), frame_.sizes().begin());
      if (rows != range.total) {
        frame_.sizes()[runner_.plan_.rows] = rows;
        EvaluateSizes(runner_.program_, frame_.sizes());
      }
      LARDER_RETURN_IF_ERROR(scratch_.Bind(frame_));
      rows_ = rows;
    }
    for (const int buffer : buffers_.undivided) {
      const absl::Span<std::byte> memory = whole.MemoryOf(buffer);
      frame_.Bind(buffer, memory.data(), memory.size(), whole.RevisionOf(buffer));
    }
    for (const int buffer : buffers_.divided) {
      const absl::Span<std::byte> memory = whole.MemoryOf(buffer);
      const size_t row_bytes = memory.size() / range.total;
      frame_.Bind(buffer, memory.data() + range.begin * row_bytes, rows * row_bytes);
    }
    return absl::OkStatus();
  }

 private:
  const TileRunner& runner_;
  const PartBuffers& buffers_;
  Frame frame_;
  ScratchBuffers scratch_;
  int64_t rows_ = 0;  // The number of rows that the frame is laid out for.
};

// The state that one thread needs to run bands and tiles.
struct TileRunner::Worker {
  Interpreter interpreter;
  Part band;
  std::vector<Part> tiles;  // For each segment.
  std::vector<PoolTask> tasks;
  int64_t failed_part = 0;
  absl::Status failure;
};

// The arguments of one call of Run.
struct TileRunner::Job {
  // Only the caller's thread may ask the control, so that thread tells the others.
  absl::Status CheckNotStopped() const {
    if (!stopped && std::this_thread::get_id() == caller) stopped = !control.CheckNotStopped().ok();
    return stopped ? RunControl::Stopped() : absl::OkStatus();
  }

  const Frame& batch;
  const LookupStage* stage;
  const RunControl& control;
  std::thread::id caller;
  mutable std::atomic<bool> stopped = false;
};

TileRunner::TileRunner(const Program& program, const Machine& machine,
                       const Initialized& initialized, const TilePlan& plan)
    : program_(program),
      machine_(machine),
      initialized_(initialized),
      plan_(plan),
      batch_scratch_(plan.batch_slots, machine),
      part_frame_(initialized.frame) {}

TileRunner::~TileRunner() = default;

int64_t TileRunner::BandRowsFor(const Frame& batch) {
  const int64_t rows = batch.size(plan_.rows);
  if (rows < 2) return 0;
  UpdateLoads(batch);
  const int64_t threads = machine_.pool->size();
  const int64_t band_rows = ChooseBandRows(loads_, rows, threads);
  const auto is_tiled = [&](const StepLoad& load) {
    return ChooseTileRows(load, rows, threads) < rows;
  };
  return band_rows < rows || std::ranges::any_of(loads_, is_tiled) ? band_rows : 0;
}

void TileRunner::UpdateLoads(const Frame& batch) {
  row_sizes_.assign(batch.sizes().begin(), batch.sizes().end());
  row_sizes_[plan_.rows] = 1;
  EvaluateSizes(program_, absl::MakeSpan(row_sizes_));
  const auto is_unchanged = [&](uint32_t size) { return row_sizes_[size] == loads_sizes_[size]; };
  if (!loads_.empty() && std::ranges::all_of(plan_.measured_sizes, is_unchanged)) return;
  loads_ = MeasureSegments(program_, plan_, row_sizes_);
  loads_sizes_ = row_sizes_;
}

absl::StatusOr<int64_t> TileRunner::ScratchBytes(const Frame& batch, int64_t band_rows) {
  const int64_t rows = batch.size(plan_.rows);
  const int64_t threads = machine_.pool->size();
  LARDER_ASSIGN_OR_RETURN(int64_t total, HostBytesOf(plan_.batch_slots, machine_, batch));
  const auto add_parts = [&](const PartBuffers& buffers, int64_t part_rows) -> absl::Status {
    std::ranges::copy(batch.sizes(), part_frame_.sizes().begin());
    part_frame_.sizes()[plan_.rows] = part_rows;
    EvaluateSizes(program_, part_frame_.sizes());
    LARDER_ASSIGN_OR_RETURN(const int64_t each, HostBytesOf(buffers.slots, machine_, part_frame_));
    const int64_t copies = std::min(threads, CeilDiv(rows, part_rows));
    total = std::min(total + std::min(each, kAbsurdBytes / copies) * copies, kAbsurdBytes);
    return absl::OkStatus();
  };
  LARDER_RETURN_IF_ERROR(add_parts(plan_.band, band_rows));
  const int64_t threads_in_band = band_rows < rows ? 1 : std::min(threads, rows);
  for (size_t segment = 0; segment < loads_.size(); ++segment) {
    LARDER_RETURN_IF_ERROR(add_parts(plan_.segments[segment].tile,
                                     ChooseTileRows(loads_[segment], band_rows, threads_in_band)));
  }
  return total;
}

absl::Status TileRunner::Run(const Frame& batch, int64_t band_rows, const LookupStage* stage,
                             const RunControl& control) {
  const int64_t rows = batch.size(plan_.rows);
  const int64_t threads = std::min<int64_t>(machine_.pool->size(), rows);
  while (std::ssize(workers_) < threads) LARDER_RETURN_IF_ERROR(AddWorker());
  const Workers all = Workers(workers_).first(threads);
  for (const std::unique_ptr<Worker>& worker : all) {
    worker->band.Reset();
    for (Part& tile : worker->tiles) tile.Reset();
  }
  const Job job = {batch, stage, control, std::this_thread::get_id()};
  return ForEachPart(job, all, rows, band_rows, [&](Workers workers, const RowRange& band) {
    return RunBand(job, workers, band);
  });
}

absl::Status TileRunner::AddWorker() {
  LARDER_ASSIGN_OR_RETURN(Interpreter interpreter, Interpreter::Create(machine_));
  auto worker = std::make_unique<Worker>(std::move(interpreter), Part(*this, plan_.band));
  for (const Segment& segment : plan_.segments) worker->tiles.emplace_back(*this, segment.tile);
  workers_.push_back(std::move(worker));
  return absl::OkStatus();
}

// Calls `run` for each part of `rows`, with the workers that the part may use. Those are all the
// workers if there is a single part, and otherwise the one that took the part.
absl::Status TileRunner::ForEachPart(
    const Job& job, Workers workers, int64_t rows, int64_t part_rows,
    absl::FunctionRef<absl::Status(Workers, const RowRange&)> run) const {
  const int64_t parts = CeilDiv(rows, part_rows);
  const auto run_part = [&](Workers own, int64_t part) {
    LARDER_RETURN_IF_ERROR(job.CheckNotStopped());
    return run(own, {part * part_rows, std::min((part + 1) * part_rows, rows), rows});
  };
  if (parts == 1 || workers.size() == 1) {
    for (int64_t part = 0; part < parts; ++part) LARDER_RETURN_IF_ERROR(run_part(workers, part));
    return absl::OkStatus();
  }
  workers = workers.subspan(0, parts);
  std::atomic<int64_t> next = 0;
  machine_.pool->ParallelFor(std::ssize(workers), [&](int64_t index) {
    Worker& worker = *workers[index];
    worker.failed_part = parts;
    worker.failure = absl::OkStatus();
    for (int64_t part = next++; part < parts; part = next++) {
      worker.failure = run_part(workers.subspan(index, 1), part);
      if (worker.failure.ok()) continue;
      worker.failed_part = part;
      next = parts;  // Every earlier part has been taken, and the later ones cannot matter.
      break;
    }
  });
  return (*std::ranges::min_element(workers, {}, &Worker::failed_part))->failure;
}

absl::Status TileRunner::RunBand(const Job& job, Workers workers, const RowRange& band) const {
  Part& part = workers.front()->band;
  LARDER_RETURN_IF_ERROR(part.Enter(job.batch, band));
  const int64_t rows = band.end - band.begin;
  for (size_t segment = 0; segment < loads_.size(); ++segment) {
    const int64_t tile_rows = ChooseTileRows(loads_[segment], rows, std::ssize(workers));
    LARDER_RETURN_IF_ERROR(
        ForEachPart(job, workers, rows, tile_rows, [&](Workers own, const RowRange& tile) {
          return RunTile(job, *own.front(), segment, part.frame(), band.begin, tile);
        }));
  }
  return absl::OkStatus();
}

// `tile` counts its rows from the start of the band.
absl::Status TileRunner::RunTile(const Job& job, Worker& worker, size_t segment, const Frame& band,
                                 int64_t band_start, const RowRange& tile) const {
  const Segment& steps = plan_.segments[segment];
  Part& part = worker.tiles[segment];
  LARDER_RETURN_IF_ERROR(part.Enter(band, tile));
  if (!steps.pools.empty()) {
    const RowRange in_batch = {band_start + tile.begin, band_start + tile.end,
                               job.batch.size(plan_.rows)};
    LARDER_RETURN_IF_ERROR(job.stage->PoolTile(part.frame(), in_batch, steps.pools, worker.tasks,
                                               worker.interpreter.device_stream()));
  }
  for (int step = steps.first_step; step < steps.end_step; ++step) {
    LARDER_RETURN_IF_ERROR(job.CheckNotStopped());
    LARDER_RETURN_IF_ERROR(worker.interpreter.Execute(initialized_.steps[step], part.frame()));
  }
  return absl::OkStatus();
}

}  // namespace larder::program
