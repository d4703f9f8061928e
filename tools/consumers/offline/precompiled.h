// What most of the model library's files include, beyond third_party/precompiled/common.h.

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"

// A file with options of its own reads this as a plain header, and may not depend on protobuf.
#if __has_include("google/protobuf/message.h")
#include "google/protobuf/extension_set.h"
#include "google/protobuf/generated_message_reflection.h"
#include "google/protobuf/generated_message_tctable_decl.h"
#include "google/protobuf/map_field.h"
#include "google/protobuf/message.h"
#endif
