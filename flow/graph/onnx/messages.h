// Includes ONNX's protobuf message classes in a way that keeps their memory layout the same as in
// the prebuilt ONNX library. Include this header instead of onnx/onnx_pb.h, and before any other
// ONNX header.

#ifndef LARDER_FLOW_GRAPH_ONNX_MESSAGES_H_
#define LARDER_FLOW_GRAPH_ONNX_MESSAGES_H_

#include "google/protobuf/message.h"

// Under ThreadSanitizer, protobuf would give each message a member that the library's code lacks.
// ONNX's messages are declared without it, so their accessors must not touch it either.
#ifdef ABSL_HAVE_THREAD_SANITIZER
namespace google::protobuf::internal {
template <typename T>
  requires(!requires(T fields) { fields._tsan_detect_race; })
void TSanRead(const T*) {}
template <typename T>
  requires(!requires(T fields) { fields._tsan_detect_race; })
void TSanWrite(T*) {}
}  // namespace google::protobuf::internal
#endif

#pragma push_macro("ABSL_HAVE_THREAD_SANITIZER")
#undef ABSL_HAVE_THREAD_SANITIZER
#include "onnx/onnx_pb.h"
#pragma pop_macro("ABSL_HAVE_THREAD_SANITIZER")

#endif  // LARDER_FLOW_GRAPH_ONNX_MESSAGES_H_
