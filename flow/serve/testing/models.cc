#include "flow/serve/testing/models.h"

#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "flow/graph/testing/model_file.h"

namespace larder::serve {

std::string WriteLookupModel(const TempFolder& repository, const std::string& name, int version,
                             int64_t table_rows) {
  std::vector<float> table;
  for (int64_t id = 0; id < table_rows; ++id)
    table.insert(table.end(), {static_cast<float>(version), static_cast<float>(id)});
  const std::string model = SerializeModel(
      R"(lookup (int64[N] ids) => (float[N, 2] rows, float[N, 2] inverse) {
           rows = Gather(table, ids)
           inverse = Reciprocal(rows)
         })",
      {{"table", Tensor::Of<float>({table_rows, 2}, table)}});
  return repository.Write(absl::StrCat(name, "/", version, "/model.onnx"), model);
}

std::vector<NamedTensor> LookupInputs(int64_t id) {
  return {{"ids", Tensor::Of<int64_t>({1}, {id})}};
}

double ShareMissed(const Model& model, int64_t count, int64_t limit) {
  const auto store_reads = [&] {
    model.WaitUntilWarm();
    int64_t reads = 0;
    for (const TableReport& table : model.Tables()) reads += table.store_reads;
    return reads;
  };
  std::vector<int64_t> ids(count);
  for (int64_t i = 0; i < count; ++i) ids[i] = i * 7919 % limit;
  const int64_t before = store_reads();
  for (int round = 0; round < 4; ++round) CHECK_OK(model.Run({Tensor::Of<int64_t>({count}, ids)}));
  return static_cast<double>(store_reads() - before) / static_cast<double>(count);
}

std::unique_ptr<ServiceHost> NewTestHost(ServiceOptions options) {
  options.runtime.threads = 1;
  return ServiceHost::Create(std::move(options)).value();
}

}  // namespace larder::serve
