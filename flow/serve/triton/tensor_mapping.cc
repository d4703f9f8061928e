#include "flow/serve/triton/tensor_mapping.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/text.h"
#include "flow/serve/protocol/wire_tensor.h"
#include "flow/serve/triton/data_types.h"
#include "flow/serve/triton/model_config.pb.h"
#include "flow/serve/triton/shapes.h"
#include "flow/tensors.h"

namespace larder::serve {
namespace {

// Builds the links of a model's inputs, or of its outputs.
class Linker {
 public:
  Linker(const TritonConfig& config, const NamedShapes& model_shapes,
         const std::vector<TensorSpec>& specs, std::string_view role)
      : config_(config), model_shapes_(model_shapes), specs_(specs), role_(role) {}

  // `listed` is a triton::Input or a triton::Output.
  template <typename Listed>
  absl::Status AddListed(const Listed& listed) {
    const std::string& name = listed.name();
    const auto spec = std::ranges::find(specs_, name, &TensorSpec::name);
    if (spec == specs_.end()) return Refuse(name, "the model has no such tensor");
    if (Has(name)) return Refuse(name, "it is listed twice");
    if (listed.data_type() != ConfigTypeOf(spec->type)) {
      return Refuse(name, absl::StrCat("its data_type must be the model's, ",
                                       triton::DataType_Name(ConfigTypeOf(spec->type))));
    }
    TensorMapping::Link link = {*spec, static_cast<size_t>(spec - specs_.begin())};
    if (model_shapes_.contains(name)) {
      link.model_shape = model_shapes_.at(name);
    } else if (listed.has_reshape()) {
      link.model_shape = WithBatchAxis(listed.reshape().shape());
    }
    return AddWithShape(std::move(link), WithBatchAxis(listed.dims()));
  }

  // Adds the tensors that the config does not list, as the model declares them.
  absl::Status AddOthers() {
    const size_t listed = links_.size();
    for (size_t i = 0; i < specs_.size(); ++i) {
      const TensorSpec& spec = specs_[i];
      if (listed > 0 && Has(spec.name)) continue;
      if (is_batched() && IsRankKnown(spec) && (spec.axes.empty() || spec.axes[0].size)) {
        return Refuse(spec.name, absl::StrCat("'max_batch_size' needs a batch axis, but it is ",
                                              spec.TypeString()));
      }
      links_.push_back({spec, i});
    }
    return absl::OkStatus();
  }

  std::vector<TensorMapping::Link> links() && { return std::move(links_); }

 private:
  bool is_batched() const { return config_.proto().max_batch_size() > 0; }

  // An output may list no axes because its rank is known only once it has run.
  bool IsRankKnown(const TensorSpec& spec) const {
    return !spec.any_rank && (role_ == "input" || !spec.axes.empty());
  }

  bool Has(const std::string& name) const {
    return std::ranges::any_of(links_, [&](const auto& link) { return link.spec.name == name; });
  }

  Shape WithBatchAxis(absl::Span<const int64_t> dims) const {
    Shape shape(is_batched() ? 1 : 0, kVaries);
    shape.insert(shape.end(), dims.begin(), dims.end());
    return shape;
  }

  absl::Status AddWithShape(TensorMapping::Link link, const Shape& shape) {
    TensorSpec& spec = link.spec;
    // Triton's configs cannot declare a scalar other than as [1].
    if (!link.model_shape && IsRankKnown(spec) && spec.axes.empty() && shape == Shape{1})
      link.model_shape.emplace();
    const Shape& in_model = link.model_shape ? *link.model_shape : shape;
    if (FixedRuns(shape).empty())
      return Refuse(spec.name, ShapeToString(shape) + " is not a valid shape");
    if (FixedRuns(shape) != FixedRuns(in_model)) {
      return Refuse(spec.name, absl::StrCat("'reshape' cannot turn ", ShapeToString(shape),
                                            " into ", ShapeToString(in_model)));
    }
    if (IsRankKnown(spec) && !CanBeEqual(in_model, ShapeOf(spec))) {
      return Refuse(spec.name, absl::StrCat("'max_batch_size', 'dims' and 'reshape' make it ",
                                            ShapeToString(in_model), ", but the model has ",
                                            spec.TypeString()));
    }
    SetShape(shape, spec);
    links_.push_back(std::move(link));
    return absl::OkStatus();
  }

  absl::Status Refuse(const std::string& name, const std::string& cause) const {
    return config_.Refuse(absl::StrCat(role_, " ", Quoted(name), ": ", cause));
  }

  const TritonConfig& config_;
  const NamedShapes& model_shapes_;
  const std::vector<TensorSpec>& specs_;
  const std::string_view role_;
  std::vector<TensorMapping::Link> links_;
};

// `rows` is the batch size of the request's earlier inputs, or 0 for the first input.
absl::Status CheckBatchSize(const Tensor& input, int64_t max_batch_size, int64_t& rows) {
  const int64_t size = input.shape().empty() ? 0 : input.shape()[0];
  if (size < 1 || size > max_batch_size) {
    return absl::InvalidArgumentError(
        absl::StrCat("the batch size is ", size,
                     ", but must be from 1 to the model's max_batch_size, ", max_batch_size));
  }
  if (rows == 0) rows = size;
  if (size == rows) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the batch size is ", size, ", but that of the first input is ", rows));
}

}  // namespace

absl::StatusOr<TensorMapping> TensorMapping::Create(const Signature& signature,
                                                    const TritonConfig& config,
                                                    const NamedShapes& model_shapes) {
  Linker inputs(config, model_shapes, signature.inputs, "input");
  for (const triton::Input& input : config.proto().input()) {
    if (std::ranges::count(signature.optional_inputs, input.name(), &TensorSpec::name) == 0) {
      LARDER_RETURN_IF_ERROR(inputs.AddListed(input));
    } else if (!input.optional()) {
      return config.Refuse(absl::StrCat("input ", Quoted(input.name()),
                                        ": the server uses only its default in the model"));
    }
  }
  LARDER_RETURN_IF_ERROR(inputs.AddOthers());
  Linker outputs(config, model_shapes, signature.outputs, "output");
  for (const triton::Output& output : config.proto().output())
    LARDER_RETURN_IF_ERROR(outputs.AddListed(output));
  if (config.proto().output().empty()) LARDER_RETURN_IF_ERROR(outputs.AddOthers());

  TensorMapping mapping;
  mapping.inputs_ = std::move(inputs).links();
  mapping.outputs_ = std::move(outputs).links();
  mapping.max_batch_size_ = config.proto().max_batch_size();
  return mapping;
}

absl::StatusOr<std::vector<Tensor>> TensorMapping::ToModel(std::vector<Tensor> inputs) const {
  std::vector<Tensor> ordered(inputs_.size());
  int64_t rows = 0;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const auto& [spec, position, model_shape] = inputs_[i];
    Tensor& input = inputs[i];
    if (spec.axes.empty() && !spec.any_rank && input.shape() == Shape{1})
      input = Reshaped(std::move(input), {});
    if (!spec.Admits(input.shape())) {
      return absl::InvalidArgumentError(
          absl::StrCat("input ", Quoted(spec.name), " must be ", spec.TypeString(), ", not ",
                       NameOf(input.type()), ShapeToString(input.shape())));
    }
    if (max_batch_size_ > 0) {
      const absl::Status fits = CheckBatchSize(input, max_batch_size_, rows);
      if (!fits.ok()) return InInput(fits, spec.name);
    }
    ordered[position] =
        model_shape ? Reshape(std::move(input), ShapeOf(spec), *model_shape) : std::move(input);
  }
  return ordered;
}

absl::StatusOr<Tensor> TensorMapping::ToClient(size_t output,
                                               absl::Span<const Tensor> model_outputs) const {
  const auto& [spec, position, model_shape] = outputs_[output];
  const Tensor& tensor = model_outputs[position];
  if (tensor.shape().empty() && ShapeOf(spec) == Shape{1}) return Reshaped(tensor, {1});
  if (!model_shape) return tensor;
  if (!CanBeEqual(tensor.shape(), *model_shape)) {
    return absl::InvalidArgumentError(
        absl::StrCat("output ", Quoted(spec.name), " has the shape ", ShapeToString(tensor.shape()),
                     ", but its 'reshape' in config.pbtxt needs ", ShapeToString(*model_shape)));
  }
  return Reshape(tensor, *model_shape, ShapeOf(spec));
}

}  // namespace larder::serve
