#include "flow/serve/testing/models.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "flow/graph/testing/model_file.h"

namespace larder::serve {

std::string WriteLookupModel(const TempFolder& repository, const std::string& name, int version) {
  const auto v = static_cast<float>(version);
  const std::string model = SerializeModel(
      R"(lookup (int64[N] ids) => (float[N, 2] rows, float[N, 2] inverse) {
           rows = Gather(table, ids)
           inverse = Reciprocal(rows)
         })",
      {{"table", Tensor::Of<float>({4, 2}, {v, 0, v, 1, v, 2, v, 3})}});
  return repository.Write(absl::StrCat(name, "/", version, "/model.onnx"), model);
}

std::vector<NamedTensor> LookupInputs(int64_t id) {
  return {{"ids", Tensor::Of<int64_t>({1}, {id})}};
}

std::unique_ptr<ServiceHost> NewTestHost(ServiceOptions options) {
  options.runtime.threads = 1;
  return ServiceHost::Create(std::move(options)).value();
}

}  // namespace larder::serve
