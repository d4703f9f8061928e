// A test fixture that serves a repository in a temporary folder on loopback, with clients for both
// transports. Any failure to start or to connect aborts the test.

#ifndef LARDER_FLOW_SERVE_TESTING_SERVER_FIXTURE_H_
#define LARDER_FLOW_SERVE_TESTING_SERVER_FIXTURE_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/testing/temp_folder.h"
#include "flow/serve/client/grpc_client.h"
#include "flow/serve/client/http_client.h"
#include "flow/serve/server.h"
#include "flow/serve/testing/models.h"
#include "gtest/gtest.h"

namespace larder::serve {

// One input of a JSON request.
inline std::string Input(std::string_view data, std::string_view shape = "[1]",
                         std::string_view name = "ids", std::string_view datatype = "INT64") {
  return absl::StrCat(R"({"name":")", name, R"(","datatype":")", datatype, R"(","shape":)", shape,
                      R"(,"data":)", data, "}");
}

inline std::string Body(std::string_view inputs, std::string_view rest = "") {
  return absl::StrCat(R"({"inputs":[)", inputs, "]", rest, "}");
}

// The status, a space and the body.
inline std::string AskHttp(int port, std::string_view method, std::string_view path,
                           std::string_view body = "", std::string_view headers = "") {
  const HttpAnswer answer =
      HttpClient::Connect(port).value().Ask(FormatHttpRequest(method, path, body, headers)).value();
  return absl::StrCat(answer.status, " ", answer.body);
}

class ServerFixture : public ::testing::Test {
 protected:
  // Replaces the server, if there is one.
  void Start(ServerOptions options = {}, ServiceOptions service = {}) {
    server_.reset();
    host_ = NewTestHost(std::move(service));
    server_ =
        Server::Start(ModelFiles::InFolder(folder_.path()), *host_, std::move(options)).value();
    grpc_.emplace(server_->grpc_port());
  }

  std::string Http(std::string_view method, std::string_view path, std::string_view body = "",
                   std::string_view headers = "") const {
    return AskHttp(server_->http_port(), method, path, body, headers);
  }

  const TempFolder folder_;
  std::unique_ptr<ServiceHost> host_;
  std::unique_ptr<Server> server_;
  std::optional<GrpcClient> grpc_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_TESTING_SERVER_FIXTURE_H_
