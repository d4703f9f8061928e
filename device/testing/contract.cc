#include "device/testing/contract.h"

#include <cmath>
#include <memory>
#include <string>
#include <utility>
#include <variant>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "device/testing/reference.h"

namespace larder {
namespace {

bool IsClose(ExactNumber actual, ExactNumber expected, Tolerance tolerance) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <=
         tolerance.absolute + tolerance.relative * std::abs(expected);
}

}  // namespace

void BackendTest::SetUp() {
  absl::StatusOr<Device> device = GetParam().open(0, pool_);
  ASSERT_TRUE(device.ok()) << device.status();
  device_ = *std::move(device);
  ASSERT_EQ(context().MakeCurrent(), absl::OkStatus());
}

std::byte* BackendTest::UploadBytes(const void* from, size_t size) {
  absl::StatusOr<Buffer> buffer = context().Allocate(size);
  CHECK(buffer.ok()) << buffer.status();
  CopyAndWait(CopyKind::kHostToDevice, buffer->data(), from, size);
  return buffers_.emplace_back(*std::move(buffer)).data();
}

void BackendTest::CopyAndWait(CopyKind kind, void* to, const void* from, size_t size) {
  stream().Copy(kind, to, from, size);
  EXPECT_EQ(stream().Synchronize(), absl::OkStatus());
}

void ComputeKernelsContract::ExpectReference(const KernelSpec& spec,
                                             const std::vector<Array>& operands, Array output,
                                             Tolerance tolerance) {
  std::string trace(NameOf(spec));
  std::vector<TensorView> inputs;
  std::vector<TensorView> constants;
  for (const Array& operand : operands) {
    const bool is_constant = inputs.size() + ConstantCountOf(spec) == operands.size();
    (is_constant ? constants : inputs).push_back(UploadArray(operand));
    absl::StrAppend(&trace, "\n  from ", operand.ToString());
  }
  SCOPED_TRACE(absl::StrCat(trace, "\n  to ", output.ToString()));
  const absl::StatusOr<std::unique_ptr<Kernel>> kernel =
      device_.compute_kernels->Prepare(spec, constants);
  ASSERT_TRUE(kernel.ok()) << kernel.status();

  std::byte* const results = Upload(output.bytes());
  (*kernel)->Launch(stream(), inputs, output.ViewAt(results));
  const absl::Status outcome = stream().Synchronize();
  const absl::StatusOr<ExactNumbers> expected = ComputeReference(spec, operands, output.shape());
  ASSERT_EQ(outcome.code(), expected.status().code()) << outcome;
  if (!expected.ok()) return;

  output.bytes() = Download(results, output.bytes().size());
  EXPECT_TRUE(output.HasUntouchedGaps());
  const ExactNumbers actual = output.values();
  for (size_t i = 0; i < actual.size(); ++i) {
    ASSERT_TRUE(IsClose(actual[i], (*expected)[i], tolerance))
        << "element " << i << " is " << actual[i] << ", not " << (*expected)[i];
  }
}

}  // namespace larder
