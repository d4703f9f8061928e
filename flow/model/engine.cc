#include "flow/model/engine.h"

#include <utility>

#include "base/status.h"
#include "base/system.h"
#include "device/cpu/backend.h"

namespace larder {

absl::StatusOr<std::shared_ptr<const Engine>> Engine::Create(RuntimeOptions options) {
  auto engine = std::make_shared<Engine>();
  if (options.pool == nullptr) {
    engine->own_pool_ =
        std::make_unique<ThreadPool>(options.threads > 0 ? options.threads : UsableCores());
    options.pool = engine->own_pool_.get();
  }
  options.backends.insert(options.backends.begin(), CpuBackend());
  LARDER_ASSIGN_OR_RETURN(Device chosen,
                          OpenDevice(options.device, options.backends, *options.pool));
  if (chosen.context->properties().is_host) {
    engine->host_ = std::move(chosen);
  } else {
    engine->accelerator_ = std::move(chosen);
    LARDER_ASSIGN_OR_RETURN(engine->host_, CpuBackend().open(0, *options.pool));
  }
  const Device& device = engine->device();
  LARDER_RETURN_IF_ERROR(device.context->MakeCurrent());
  LARDER_ASSIGN_OR_RETURN(
      engine->rows_, ps::RowCache::Create(
                         *device.context, *device.row_kernels, *options.pool,
                         {.device_cache = options.device_cache, .host_cache = options.host_cache}));
  engine->options_ = std::move(options);
  return engine;
}

absl::StatusOr<fallback::OnnxRuntime> Engine::Fallback() const {
  const std::scoped_lock lock(fallback_mutex_);
  if (!fallback_.has_value()) {
    LARDER_ASSIGN_OR_RETURN(fallback_, fallback::OnnxRuntime::Open(options_.onnx_runtime_library));
  }
  return *fallback_;
}

void Engine::Warn(std::string_view text) const {
  if (options_.warn) options_.warn(text);
}

}  // namespace larder
