#include "flow/io/formats/arrow/exchange.h"

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/status.h"

namespace larder {
namespace {

// Owns one of the interface's structs, which a null `release` marks as empty.
template <typename Struct>
struct Held {
  Held() = default;
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() {
    if (value.release != nullptr) value.release(&value);
  }

  Struct value = {};
};

// The encoding is a count of pairs, and then each key and each value after its length.
std::string CopyMetadata(const char* metadata) {
  if (metadata == nullptr) return "";
  size_t size = 0;
  const auto read_int32 = [&] {
    int32_t value = 0;
    std::memcpy(&value, metadata + size, sizeof(value));
    size += sizeof(value);
    return int64_t{value};
  };
  for (int64_t strings = 2 * read_int32(); strings > 0; --strings) {
    const int64_t length = read_int32();
    size += length;
  }
  return {metadata, size};
}

ArrowField FieldOf(const ArrowSchema& schema) {
  ArrowField field = {.format = schema.format,
                      .name = schema.name == nullptr ? "" : schema.name,
                      .metadata = CopyMetadata(schema.metadata),
                      .flags = schema.flags};
  for (int64_t i = 0; i < schema.n_children; ++i)
    field.children.push_back(FieldOf(*schema.children[i]));
  if (schema.dictionary != nullptr) field.dictionary.push_back(FieldOf(*schema.dictionary));
  return field;
}

ArrowData DataOf(const ArrowArray& array, const std::shared_ptr<const void>& owner) {
  ArrowData data = {
      .length = array.length,
      .null_count = array.null_count,
      .offset = array.offset,
      .buffers = std::vector<const void*>(array.buffers, array.buffers + array.n_buffers),
      .owners = {owner}};
  data.children.reserve(array.n_children);
  for (int64_t i = 0; i < array.n_children; ++i)
    data.children.push_back(DataOf(*array.children[i], owner));
  if (array.dictionary != nullptr) data.dictionary.push_back(DataOf(*array.dictionary, owner));
  return data;
}

absl::Status StatusOfCall(int code, ArrowArrayStream& stream) {
  if (code == 0) return absl::OkStatus();
  const char* const message = stream.get_last_error(&stream);
  if (message == nullptr) return absl::ErrnoToStatus(code, "cannot read the Arrow stream");
  return {absl::ErrnoToStatusCode(code), message};
}

// What an exported ArrowSchema or ArrowArray points to. Each child has such a state of its own, so
// a consumer may move a child out of its parent.
template <typename Value, typename Struct>
struct Exported {
  explicit Exported(Value exported)
      : value(std::move(exported)), structs(value.children.size() + value.dictionary.size()) {
    for (Value& child : value.children) {
      children.push_back(&structs[children.size()].value);
      ExportArrow(std::move(child), *children.back());
    }
    if (value.dictionary.empty()) return;
    dictionary = &structs.back().value;
    ExportArrow(std::move(value.dictionary.front()), *dictionary);
  }

  Value value;
  std::vector<Held<Struct>> structs;
  std::vector<Struct*> children;
  Struct* dictionary = nullptr;
};

struct ExportedStream {
  static ExportedStream& Of(ArrowArrayStream* stream) {
    return *static_cast<ExportedStream*>(stream->private_data);
  }

  // A consumer may ask again after the end or an error, and gets the same answer.
  int GetNext(ArrowArray& out) {
    out = {};
    if (at_end) return error_code;
    absl::StatusOr<std::optional<ArrowData>> next = stream.next();
    at_end = !next.ok() || !next->has_value();
    if (!next.ok()) {
      error = next.status().message();
      error_code = absl::IsInvalidArgument(next.status()) ? EINVAL : EIO;
    } else if (!at_end) {
      ExportArrow(**std::move(next), out);
    }
    return error_code;
  }

  ArrowStream stream;
  bool at_end = false;
  int error_code = 0;
  std::string error;
};

template <typename State, typename Struct>
void ReleaseExported(Struct* exported) {
  delete static_cast<State*>(exported->private_data);
  exported->release = nullptr;
}

}  // namespace

ArrowField ImportArrow(ArrowSchema& schema) {
  Held<ArrowSchema> held;
  held.value = std::exchange(schema, {});
  return FieldOf(held.value);
}

ArrowData ImportArrow(ArrowArray& array) {
  const auto owner = std::make_shared<Held<ArrowArray>>();
  owner->value = std::exchange(array, {});
  return DataOf(owner->value, owner);
}

absl::StatusOr<ArrowStream> ImportArrow(ArrowArrayStream& stream) {
  if (stream.release == nullptr)
    return absl::InvalidArgumentError("the Arrow stream has been read already");
  auto held = std::make_unique<Held<ArrowArrayStream>>();
  held->value = std::exchange(stream, {});
  ArrowSchema schema = {};
  LARDER_RETURN_IF_ERROR(StatusOfCall(held->value.get_schema(&held->value, &schema), held->value));
  auto next = [held = std::move(held)]() -> absl::StatusOr<std::optional<ArrowData>> {
    ArrowArray array = {};
    LARDER_RETURN_IF_ERROR(StatusOfCall(held->value.get_next(&held->value, &array), held->value));
    if (array.release == nullptr) return std::nullopt;
    return ImportArrow(array);
  };
  return ArrowStream{.schema = ImportArrow(schema), .next = std::move(next)};
}

void ExportArrow(ArrowField field, ArrowSchema& out) {
  using State = Exported<ArrowField, ArrowSchema>;
  auto* const state = new State(std::move(field));
  out = {.format = state->value.format.c_str(),
         .name = state->value.name.c_str(),
         .metadata = state->value.metadata.empty() ? nullptr : state->value.metadata.data(),
         .flags = state->value.flags,
         .n_children = std::ssize(state->children),
         .children = state->children.data(),
         .dictionary = state->dictionary,
         .release = ReleaseExported<State>,
         .private_data = state};
}

void ExportArrow(ArrowData data, ArrowArray& out) {
  using State = Exported<ArrowData, ArrowArray>;
  auto* const state = new State(std::move(data));
  // The interface wants a pointer to the buffers even if there are none.
  state->value.buffers.reserve(1);
  out = {.length = state->value.length,
         .null_count = state->value.null_count,
         .offset = state->value.offset,
         .n_buffers = std::ssize(state->value.buffers),
         .n_children = std::ssize(state->children),
         .buffers = state->value.buffers.data(),
         .children = state->children.data(),
         .dictionary = state->dictionary,
         .release = ReleaseExported<State>,
         .private_data = state};
}

void ExportArrow(ArrowStream stream, ArrowArrayStream& out) {
  out.get_schema = [](ArrowArrayStream* self, ArrowSchema* schema) {
    ExportArrow(ExportedStream::Of(self).stream.schema, *schema);
    return 0;
  };
  out.get_next = [](ArrowArrayStream* self, ArrowArray* array) {
    return ExportedStream::Of(self).GetNext(*array);
  };
  out.get_last_error = [](ArrowArrayStream* self) {
    return ExportedStream::Of(self).error.c_str();
  };
  out.release = ReleaseExported<ExportedStream>;
  out.private_data = new ExportedStream{.stream = std::move(stream)};
}

}  // namespace larder
