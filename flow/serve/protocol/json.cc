#include "flow/serve/protocol/json.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/json/json_walker.h"
#include "flow/io/formats/text.h"

namespace larder::serve {
namespace {

// What the two visitors below share: the kinds of scalars, and the wording of syntax errors.
class RequestVisitor : public JsonVisitor {
 public:
  absl::Status OnSyntaxError(std::string_view /*cause*/, std::string_view parser_message) final {
    return Malformed(parser_message);
  }

 protected:
  static absl::Status Malformed(std::string_view cause) {
    return absl::InvalidArgumentError(absl::StrCat("malformed JSON: ", cause));
  }

  static absl::Status NotAValue(std::string_view token) {
    return Malformed(absl::StrCat(Quoted(token), " is not a value"));
  }

  static Json::Kind KindOf(Scalar scalar) {
    if (scalar == Scalar::kNumber) return Json::Kind::kNumber;
    if (scalar == Scalar::kString) return Json::Kind::kString;
    return scalar == Scalar::kBool ? Json::Kind::kBool : Json::Kind::kNull;
  }
};

// Builds the tree of a document in `arena`.
class TreeBuilder final : public RequestVisitor {
 public:
  TreeBuilder(const JsonWalker& walker, std::string_view original, std::string_view deferred_key,
              std::pmr::memory_resource& arena)
      : walker_(walker), original_(original), deferred_key_(deferred_key), arena_(&arena) {}

  // After a walk that has succeeded.
  const Json& root() const { return unfinished_.front(); }

  absl::Status OnKey(std::string_view key) override {
    key_ = Keep(key);
    return absl::OkStatus();
  }

  absl::Status OnScalar(Scalar kind, std::string_view text) override {
    LARDER_RETURN_IF_ERROR(CountValue());
    if (kind == Scalar::kInvalid) return NotAValue(text);
    unfinished_.push_back({KindOf(kind), std::exchange(key_, {}), Keep(text)});
    return absl::OkStatus();
  }

  absl::StatusOr<Action> OnOpen(Container kind) override {
    LARDER_RETURN_IF_ERROR(CountValue());
    if (std::ssize(open_) >= kMaxJsonDepth) {
      return absl::InvalidArgumentError(
          absl::StrCat("the JSON is nested over ", kMaxJsonDepth, " deep"));
    }
    open_.push_back(unfinished_.size());
    Json& json = unfinished_.emplace_back(Json{.key = std::exchange(key_, {})});
    if (kind == Container::kArray && !deferred_key_.empty() && json.key == deferred_key_) {
      json.kind = Json::Kind::kDeferredArray;
      return Action::kSkip;
    }
    json.kind = kind == Container::kArray ? Json::Kind::kArray : Json::Kind::kObject;
    return Action::kEnter;
  }

  absl::Status OnClose(Container /*kind*/, std::string_view source) override {
    Json& json = unfinished_[open_.back()];
    // The tree outlives the walker's copy of the text, so it points into the caller's text.
    if (json.kind == Json::Kind::kDeferredArray)
      json.source = original_.substr(source.data() - walker_.text().data(), source.size());
    json.children = Keep(absl::MakeConstSpan(unfinished_).subspan(open_.back() + 1));
    unfinished_.resize(open_.back() + 1);
    open_.pop_back();
    return absl::OkStatus();
  }

 private:
  // Copies a view's elements to the arena.
  template <typename View>
  View Keep(View view) {
    auto* const copy = arena_.allocate_object<typename View::value_type>(view.size());
    std::uninitialized_copy(view.begin(), view.end(), copy);
    return {copy, view.size()};
  }

  absl::Status CountValue() {
    if (++values_ <= kMaxJsonValues) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat("the JSON has over ", kMaxJsonValues, " values besides tensor data"));
  }

  const JsonWalker& walker_;
  const std::string_view original_;
  const std::string_view deferred_key_;
  std::pmr::polymorphic_allocator<> arena_;
  // The open containers, each followed by its children so far, and where those containers are.
  std::vector<Json> unfinished_;
  absl::InlinedVector<size_t, kMaxJsonDepth> open_;
  // The name of the next value, if that is a member of an object.
  std::string_view key_;
  int values_ = 0;
};

// Passes on the scalars of an array, and checks that the array is flat or has the given shape.
class ElementVisitor final : public RequestVisitor {
 public:
  ElementVisitor(absl::Span<const int64_t> shape,
                 absl::FunctionRef<absl::Status(Json::Kind, std::string_view)> visit)
      : shape_(shape), visit_(visit) {}

  absl::Status OnKey(std::string_view /*key*/) override { return Misshapen(); }

  absl::Status OnScalar(Scalar kind, std::string_view text) override {
    if (kind == Scalar::kInvalid) return NotAValue(text);
    if (ExpectsArray()) return Misshapen();
    ++lengths_.back();
    return visit_(KindOf(kind), text);
  }

  absl::StatusOr<Action> OnOpen(Container kind) override {
    if (kind == Container::kObject) return Misshapen();
    if (!lengths_.empty()) {
      // The outermost array's first element decides between flat and nested.
      if (lengths_.front() == 0) nested_ = true;
      if (!ExpectsArray()) return Misshapen();
      ++lengths_.back();
    }
    lengths_.push_back(0);
    return Action::kEnter;
  }

  absl::Status OnClose(Container /*kind*/, std::string_view /*source*/) override {
    if (nested_ && lengths_.back() != shape_[lengths_.size() - 1]) return Misshapen();
    lengths_.pop_back();
    return absl::OkStatus();
  }

 private:
  static absl::Status Misshapen() {
    return absl::InvalidArgumentError("the data is neither flat nor nested as the shape says");
  }

  bool ExpectsArray() const { return nested_ && lengths_.size() < shape_.size(); }

  const absl::Span<const int64_t> shape_;
  const absl::FunctionRef<absl::Status(Json::Kind, std::string_view)> visit_;
  absl::InlinedVector<int64_t, 8> lengths_;  // The elements so far in each open array.
  bool nested_ = false;
};

}  // namespace

const Json* Json::Find(std::string_view member) const {
  const auto found = std::ranges::find(children, member, &Json::key);
  return found == children.end() || found->kind == Kind::kNull ? nullptr : &*found;
}

absl::StatusOr<JsonDocument> ParseJson(std::string_view text, std::string_view deferred_key) {
  constexpr size_t kUsualBytes = 32 << 10;
  auto arena = std::make_unique<std::pmr::monotonic_buffer_resource>(kUsualBytes);
  const std::unique_ptr<JsonWalker> walker = JsonWalker::Create(JsonWalker::Syntax::kStrict);
  TreeBuilder builder(*walker, text, deferred_key, *arena);
  LARDER_RETURN_IF_ERROR(walker->Walk(text, builder));
  return JsonDocument{builder.root(), std::move(arena)};
}

absl::Status ReadJsonArray(std::string_view text, absl::Span<const int64_t> shape,
                           absl::FunctionRef<absl::Status(Json::Kind, std::string_view)> visit) {
  ElementVisitor elements(shape, visit);
  return JsonWalker::Create(JsonWalker::Syntax::kStrict)->Walk(text, elements);
}

}  // namespace larder::serve
