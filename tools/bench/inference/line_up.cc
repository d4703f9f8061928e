#include "tools/bench/inference/line_up.h"

#include <algorithm>
#include <array>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "flow/model/runtime.h"
#include "flow/reference/onnx_runtime.h"
#include "tools/bench/inference/peers/peer_process.h"
#include "tools/bench/serve/served_model.h"

namespace larder {
namespace {

struct Candidate {
  std::string_view key;  // As --contestants names it.
  std::string_view name;
  bool is_rival;
  const char* engine;  // Null for the server.
};

const std::array kCandidates = {
    Candidate{"onnxruntime", "ONNX Runtime", true, kOnnxRuntimeEngine},
    Candidate{"openvino", "OpenVINO", true, kOpenVinoEngine},
    Candidate{"pytorch", "PyTorch", true, kPyTorchEngine},
    Candidate{"python", "Python", false, kLarderEngine},
    Candidate{"server", "gRPC", false, nullptr},
};

absl::Status CheckKeys(const std::vector<std::string>& keys) {
  for (const std::string& key : keys) {
    if (std::ranges::count(kCandidates, key, &Candidate::key) > 0) continue;
    const auto append_key = [](std::string* out, const Candidate& each) { *out += each.key; };
    return absl::InvalidArgumentError(absl::StrCat("--contestants: '", key, "' is none of ",
                                                   absl::StrJoin(kCandidates, ", ", append_key)));
  }
  return absl::OkStatus();
}

bool TakesPart(const Candidate& candidate, bool is_dlrm_with_bags, const BenchOptions& options) {
  const std::vector<std::string>& keys = options.contestants;
  if (!keys.empty() && std::ranges::count(keys, candidate.key) == 0) return false;
  if (candidate.engine == kPyTorchEngine && !is_dlrm_with_bags) return false;
  // The Python package has no way to limit its instruction set.
  if (candidate.engine == kLarderEngine && !options.avx512) return false;
  return !options.python.empty() || candidate.engine == nullptr ||
         candidate.engine == kOnnxRuntimeEngine;
}

absl::StatusOr<std::shared_ptr<const Model>> LoadWithResidentTables(const std::string& path,
                                                                    int threads) {
  LARDER_ASSIGN_OR_RETURN(const auto runtime, Runtime::Create({.threads = threads}));
  LARDER_ASSIGN_OR_RETURN(std::shared_ptr<const Model> model, runtime->Load(path));
  model->WaitUntilWarm();
  if (std::ranges::none_of(model->Tables(), &TableReport::cached)) return model;
  return absl::ResourceExhaustedError("the tables are too large to be resident");
}

absl::StatusOr<Contestant> LinkedOnnxRuntime(const std::string& path, int threads) {
  LARDER_ASSIGN_OR_RETURN(const std::shared_ptr<OnnxRuntimeSession> session,
                          OnnxRuntimeSession::Create(path, threads));
  return InThisProcess([session](absl::Span<const Tensor> inputs) { return session->Run(inputs); });
}

Contestant OrFailingAtEachTurn(absl::StatusOr<Contestant> contestant) {
  if (contestant.ok()) return *std::move(contestant);
  return [status = contestant.status()](const std::vector<Tensors>&, double) { return status; };
}

}  // namespace

absl::StatusOr<LineUp> LineUp::Load(const std::string& path, bool is_dlrm_with_bags,
                                    const BenchOptions& options) {
  LARDER_RETURN_IF_ERROR(CheckKeys(options.contestants));
  LARDER_ASSIGN_OR_RETURN(const auto model, LoadWithResidentTables(path, options.threads));
  LineUp line_up = {
      model->signature(),
      {InThisProcess([model](absl::Span<const Tensor> inputs) { return model->Run(inputs); })},
      {{.name = "Larder"}}};

  // The child processes load side by side. Each is listed with its place in the line-up.
  std::vector<std::pair<size_t, std::shared_ptr<PeerProcess>>> loading;
  for (const Candidate& candidate : kCandidates) {
    if (!TakesPart(candidate, is_dlrm_with_bags, options)) continue;
    Entrant& entrant =
        line_up.entrants.emplace_back(std::string(candidate.name), "", candidate.is_rival);
    Contestant& contestant = line_up.contestants.emplace_back();
    if (candidate.engine == nullptr) {
      contestant = OrFailingAtEachTurn(ServeOverGrpc(path, options.threads));
    } else if (options.python.empty()) {
      contestant = OrFailingAtEachTurn(LinkedOnnxRuntime(path, options.threads));
      entrant.version = OnnxRuntimeVersion();
    } else {
      const auto peer = std::make_shared<PeerProcess>(
          PeerCommand{options.python, candidate.engine, path, options.threads});
      contestant = [peer](const std::vector<Tensors>& batches, double limit) {
        return peer->Score(batches, limit);
      };
      loading.emplace_back(line_up.entrants.size() - 1, peer);
    }
  }
  for (const auto& [place, peer] : loading) {
    const std::string version = peer->AwaitLoad().value_or("");
    if (line_up.entrants[place].is_rival) line_up.entrants[place].version = version;
  }
  return line_up;
}

}  // namespace larder
