#include "device/cuda/driver.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder::cuda {

absl::StatusOr<Driver> Driver::Load(const std::string& file) {
  constexpr int kOldestVersion = 12000;
  Driver driver{SharedLibrary("NVIDIA's driver", {file})};
  LARDER_RETURN_IF_ERROR(driver.library.status());
  if (const absl::Status status = driver.Call(&Driver::init, 0U); !status.ok()) {
    return absl::FailedPreconditionError(status.message());
  }
  LARDER_RETURN_IF_ERROR(driver.Call(&Driver::get_version, &driver.version));
  if (driver.version < kOldestVersion) {
    return absl::FailedPreconditionError(
        absl::StrCat("NVIDIA's driver is for CUDA ", driver.version / 1000, ".",
                     driver.version % 1000 / 10, ", and 12.0 or later is needed"));
  }
  return driver;
}

absl::Status Driver::Check(CUresult result, const char* function) const {
  if (result == CUDA_SUCCESS) return absl::OkStatus();
  const char* name = nullptr;
  const char* words = nullptr;
  const bool is_known = get_error_name.call(result, &name) == CUDA_SUCCESS &&
                        get_error_string.call(result, &words) == CUDA_SUCCESS;
  return {result == CUDA_ERROR_OUT_OF_MEMORY ? absl::StatusCode::kResourceExhausted
                                             : absl::StatusCode::kInternal,
          is_known ? absl::StrCat(function, ": ", words, " (", name, ")")
                   : absl::StrCat(function, ": error ", static_cast<int>(result))};
}

absl::StatusOr<Card> Card::Describe(const Driver& driver, int ordinal) {
  Card card{.ordinal = ordinal};
  LARDER_RETURN_IF_ERROR(driver.Call(&Driver::get_device, &card.device, ordinal));
  std::array<char, 256> name = {};
  LARDER_RETURN_IF_ERROR(
      driver.Call(&Driver::get_name, name.data(), int{name.size() - 1}, card.device));
  card.name = name.data();
  LARDER_RETURN_IF_ERROR(driver.Call(&Driver::get_total_memory, &card.memory, card.device));
  const auto read = [&](CUdevice_attribute attribute, int& value) {
    return driver.Call(&Driver::get_attribute, &value, attribute, card.device);
  };
  int major = 0;
  int minor = 0;
  LARDER_RETURN_IF_ERROR(read(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, major));
  LARDER_RETURN_IF_ERROR(read(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, minor));
  LARDER_RETURN_IF_ERROR(read(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, card.multiprocessors));
  card.architecture = 10 * major + minor;
  return card;
}

absl::StatusOr<std::unique_ptr<Gpu>> Gpu::Open(Driver driver, Card card) {
  CUcontext context = nullptr;
  LARDER_RETURN_IF_ERROR(driver.Call(&Driver::retain_context, &context, card.device));
  return std::unique_ptr<Gpu>(new Gpu(std::move(driver), std::move(card), context));
}

Gpu::~Gpu() { driver_.release_context.call(card_.device); }

absl::Status Gpu::RunInContext(absl::FunctionRef<absl::Status()> work) const {
  CUcontext current = nullptr;
  if (driver_.get_context.call(&current) == CUDA_SUCCESS && current == context_) return work();
  LARDER_RETURN_IF_ERROR(driver_.Call(&Driver::push_context, context_));
  absl::Status status = work();
  // A failure to pop is ignored: the caller must learn that `work` succeeded, or it would leak what
  // `work` created.
  driver_.pop_context.call(&current);
  return status;
}

}  // namespace larder::cuda
