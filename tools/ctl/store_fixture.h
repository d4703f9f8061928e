// Fixtures for tests that run the real larder-ctl against a temporary RocksDB or Valkey store.

#ifndef LARDER_TOOLS_CTL_STORE_FIXTURE_H_
#define LARDER_TOOLS_CTL_STORE_FIXTURE_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "flow/synthetic/dlrm.h"
#include "flow/synthetic/dlrm_files.h"
#include "ps/testing/valkey_server.h"
#include "tools/run/run_fixture.h"

namespace larder {

class StoreCommands : public RunFixture {
 protected:
  StoreCommands() {
    CHECK_OK(WriteDlrm(spec_, folder_.PathOf("first.onnx")));
    CHECK_OK(WriteDlrmRequests(spec_, 200, folder_.PathOf("in.csv")));
  }

  // The `larder-ctl store` command with these arguments, quoted for a shell.
  std::string CtlLine(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(),
                     {PathBesideThisBinary("../larder-ctl").value(), "store", store_});
    return ShellCommand(arguments);
  }

  // Runs the command and returns what it prints, prefixed with "failed: " if it fails.
  std::string Ctl(std::vector<std::string> arguments) const {
    const ProcessResult result = Shell(CtlLine(std::move(arguments)));
    return (result.exit_status == 0 ? "" : "failed: ") + result.out + result.err;
  }

  std::string Scores(const std::string& model, std::vector<std::string> flags = {}) const {
    flags.insert(flags.end(), {model, "--input=in.csv", "--output=out.csv", "--threads=1"});
    Succeed(flags);
    return Read("out.csv");
  }

  void ExpectRefused(const std::string& model, const std::string& flag,
                     const std::vector<std::string>& words) const {
    ExpectFailure({model, "--input=in.csv", "--output=refused.csv", store_, flag}, words);
  }

  // The small `max_file_bytes` puts the tables in an external data file.
  const DlrmSpec spec_{
      .tables = 2, .rows = 2000, .bottom = {8}, .top = {8}, .max_file_bytes = 100'000};
  std::string store_ = "--store=rocksdb:" + folder_.PathOf("store");
};

class EachStore : public StoreCommands, public ::testing::WithParamInterface<std::string> {
 protected:
  EachStore() {
    if (GetParam() == "valkey") store_ = "--store=" + server_.emplace().uri();
  }

  std::optional<ps::ValkeyServer> server_;
};

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_STORE_FIXTURE_H_
