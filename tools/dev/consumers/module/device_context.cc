// Copies a number to a device and back.

#include <memory>

#include "absl/log/check.h"
#include "device/cpu/context.h"

int main() {
  const std::unique_ptr<larder::Context> context = larder::MakeCpuContext();
  const larder::Buffer buffer = context->Allocate(sizeof(int)).value();
  const int sent = 42;
  int received = 0;

  larder::Stream& stream = context->default_stream();
  stream.Copy(larder::CopyKind::kHostToDevice, buffer.data(), &sent, sizeof(int));
  stream.Copy(larder::CopyKind::kDeviceToHost, &received, buffer.data(), sizeof(int));
  CHECK_OK(stream.Synchronize());
  CHECK_EQ(received, sent);
}
