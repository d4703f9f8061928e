#include "flow/serve/api/http_api.h"

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "flow/io/formats/text.h"
#include "flow/serve/api/http_infer.h"
#include "flow/serve/protocol/http_codec.h"

namespace larder::serve {
namespace {

struct RoutedRequest {
  Repository::IsAbandoned IsAbandoned() const {
    return [this] { return request.client.has_left.stop_requested(); };
  }

  const ServerState& server_state;
  const HttpRequest& request;
  std::string name;
  std::string version;
};

int HttpStatusOf(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kInvalidArgument:
      return 400;
    case absl::StatusCode::kNotFound:
      return 404;
    case absl::StatusCode::kOutOfRange:  // A compressed body that stands for too large a one.
      return 413;
    case absl::StatusCode::kResourceExhausted:
      return 429;
    case absl::StatusCode::kCancelled:
      return 499;
    case absl::StatusCode::kUnimplemented:
      return 501;
    case absl::StatusCode::kUnavailable:
      return 503;
    case absl::StatusCode::kDeadlineExceeded:
      return 504;
    default:
      return 500;
  }
}

HttpReply ReplyFor(absl::StatusOr<HttpReply> outcome) {
  if (outcome.ok()) return *std::move(outcome);
  return {HttpStatusOf(outcome.status().code()), ErrorJson(outcome.status().message())};
}

// The reply to a liveness or readiness check. The protocol expresses "no" as a status from 400 to
// 499. Some clients read only the status, and others also need the body.
HttpReply Verdict(std::string_view question, bool yes, std::string_view model = "") {
  return {.status = yes ? 200 : 400, .body = VerdictJson(question, yes, model)};
}

absl::StatusOr<HttpReply> JsonReply(absl::StatusOr<std::string> json) {
  LARDER_RETURN_IF_ERROR(json.status());
  return HttpReply{.body = *std::move(json)};
}

absl::StatusOr<HttpReply> ServerLive(const RoutedRequest& call) {
  return Verdict("live", call.server_state.repository.IsLive());
}

absl::StatusOr<HttpReply> ServerReady(const RoutedRequest& call) {
  return Verdict("ready", call.server_state.repository.IsReady());
}

absl::StatusOr<HttpReply> ModelReady(const RoutedRequest& call) {
  return Verdict("ready", call.server_state.IsModelReady(call.name, call.version),
                 Printable(call.name));
}

absl::StatusOr<HttpReply> AboutServer(const RoutedRequest&) {
  return HttpReply{.body = ToJson(DescribeServer())};
}

absl::StatusOr<HttpReply> AboutModel(const RoutedRequest& call) {
  LARDER_ASSIGN_OR_RETURN(const ModelMetadata model,
                          call.server_state.DescribeModel(call.name, call.version));
  return HttpReply{.body = ToJson(model)};
}

absl::StatusOr<HttpReply> Config(const RoutedRequest& call) {
  return JsonReply(call.server_state.ReportConfig(call.name, call.version, Encoding::kJson));
}

absl::StatusOr<HttpReply> Statistics(const RoutedRequest& call) {
  return JsonReply(call.server_state.ReportStatistics(call.name, call.version, Encoding::kJson));
}

absl::StatusOr<HttpReply> RegionStatus(const RoutedRequest& call) {
  LARDER_RETURN_IF_ERROR(CheckSharedMemoryStatus(call.name));
  return HttpReply{.body = "[]"};
}

absl::StatusOr<HttpReply> RegisterRegion(const RoutedRequest&) { return RefuseSharedMemory(); }

// As in Triton, it is no error to unregister a region that does not exist.
absl::StatusOr<HttpReply> UnregisterRegion(const RoutedRequest&) { return HttpReply(); }

absl::StatusOr<HttpReply> Index(const RoutedRequest& call) {
  LARDER_ASSIGN_OR_RETURN(const bool only_ready, DecodeHttpIndexRequest(call.request.body.bytes));
  LARDER_ASSIGN_OR_RETURN(const auto index, call.server_state.repository.Index(only_ready));
  return HttpReply{.body = ToJson(index)};
}

absl::StatusOr<HttpReply> Load(const RoutedRequest& call) {
  LARDER_ASSIGN_OR_RETURN(const Parameters parameters,
                          DecodeHttpParameters(call.request.body.bytes));
  LARDER_RETURN_IF_ERROR(call.server_state.Load(call.name, parameters, call.IsAbandoned()));
  return HttpReply();
}

absl::StatusOr<HttpReply> Unload(const RoutedRequest& call) {
  LARDER_RETURN_IF_ERROR(DecodeHttpParameters(call.request.body.bytes).status());
  LARDER_RETURN_IF_ERROR(call.server_state.repository.Unload(call.name, call.IsAbandoned()));
  return HttpReply();
}

absl::StatusOr<HttpReply> Scrape(const RoutedRequest& call) {
  return HttpReply{
      .body = call.server_state.metrics.Render(call.server_state.repository.InService()),
      .content_type = "text/plain; version=0.0.4; charset=utf-8"};
}

struct Route {
  std::string_view method;
  // The first * is the name of the model or region, and the second is the model's version.
  std::string_view pattern;
  // Null for inference, which answers later.
  absl::StatusOr<HttpReply> (*answer)(const RoutedRequest&);
  Access access = Access::kClient;
};

constexpr std::array kRoutes = {
    Route{"POST", "/v2/models/*/infer", nullptr},
    Route{"POST", "/v2/models/*/versions/*/infer", nullptr},
    Route{"GET", "/v2/health/live", ServerLive, Access::kProbe},
    Route{"GET", "/v2/health/ready", ServerReady, Access::kProbe},
    Route{"GET", "/v2", AboutServer},
    Route{"GET", "/v2/models/stats", Statistics},
    Route{"GET", "/v2/models/*", AboutModel},
    Route{"GET", "/v2/models/*/versions/*", AboutModel},
    Route{"GET", "/v2/models/*/ready", ModelReady},
    Route{"GET", "/v2/models/*/versions/*/ready", ModelReady},
    Route{"GET", "/v2/models/*/config", Config},
    Route{"GET", "/v2/models/*/versions/*/config", Config},
    Route{"GET", "/v2/models/*/stats", Statistics},
    Route{"GET", "/v2/models/*/versions/*/stats", Statistics},
    Route{"GET", "/v2/systemsharedmemory/status", RegionStatus},
    Route{"GET", "/v2/systemsharedmemory/region/*/status", RegionStatus},
    Route{"POST", "/v2/systemsharedmemory/region/*/register", RegisterRegion},
    Route{"POST", "/v2/systemsharedmemory/unregister", UnregisterRegion},
    Route{"POST", "/v2/systemsharedmemory/region/*/unregister", UnregisterRegion},
    Route{"GET", "/v2/cudasharedmemory/status", RegionStatus},
    Route{"GET", "/v2/cudasharedmemory/region/*/status", RegionStatus},
    Route{"POST", "/v2/cudasharedmemory/region/*/register", RegisterRegion},
    Route{"POST", "/v2/cudasharedmemory/unregister", UnregisterRegion},
    Route{"POST", "/v2/cudasharedmemory/region/*/unregister", UnregisterRegion},
    Route{"POST", "/v2/repository/index", Index},
    Route{"POST", "/v2/repository/models/*/load", Load, Access::kControl},
    Route{"POST", "/v2/repository/models/*/unload", Unload, Access::kControl},
    Route{"GET", "/metrics", Scrape},
};

bool Matches(std::string_view pattern, std::string_view path, RoutedRequest& call) {
  call.name = call.version = "";
  std::string* capture = &call.name;
  for (const std::string_view literal : absl::StrSplit(pattern, '*')) {
    if (literal.data() != pattern.data()) {
      *capture = path.substr(0, path.find('/'));
      if (capture->empty()) return false;
      path.remove_prefix(std::exchange(capture, &call.version)->size());
    }
    if (!absl::ConsumePrefix(&path, literal)) return false;
  }
  return path.empty() || path == "/";
}

// Returns null if no route matches. Fills in the model's name and version in `call`.
const Route* FindRoute(RoutedRequest& call) {
  for (const Route& route : kRoutes) {
    if (Matches(route.pattern, call.request.path, call)) return &route;
  }
  return nullptr;
}

class HttpApi final : public HttpHandler {
 public:
  HttpApi(const ServerState& server_state, CallResources& resources)
      : server_state_(server_state), resources_(resources) {}

  std::optional<HttpReply> Screen(const HttpRequest& request) override {
    RoutedRequest call = {server_state_, request};
    const Route* const route = FindRoute(call);
    const Access access = route != nullptr ? route->access : Access::kClient;
    if (request.over_limit && access != Access::kProbe)
      return Refusal(503, "the server has too many connections");
    const absl::Status admitted =
        server_state_.CheckAccess(access, request.Header("authorization"));
    if (absl::IsPermissionDenied(admitted)) return Refusal(403, admitted.message());
    if (!admitted.ok()) return Refusal(401, admitted.message(), "WWW-Authenticate", "Bearer");
    if (route == nullptr) return Refusal(404, "there is nothing at " + Quoted(request.path));
    if ((request.method == "HEAD" ? "GET" : request.method) != route->method) {
      return Refusal(405, absl::StrCat("this route takes ", route->method), "Allow", route->method);
    }
    // A web page may post to any loopback port.
    if (access == Access::kControl && request.headers.contains("origin")) {
      return Refusal(403, "a web page may not load or unload models");
    }
    if (route->method == "GET" && request.has_body) return Refusal(400, "this route takes no body");
    return std::nullopt;
  }

  void Handle(HttpRequest request, Respond respond) override {
    RoutedRequest routed = {server_state_, request};
    const Route& route = *FindRoute(routed);
    ModelRef model = {std::move(routed.name), std::move(routed.version)};
    auto reply = [respond = std::move(respond)](absl::StatusOr<HttpReply> outcome) mutable {
      respond(ReplyFor(std::move(outcome)));
    };
    if (route.answer == nullptr) {
      return BeginHttpInfer(server_state_, resources_, std::move(request), std::move(model),
                            std::move(reply));
    }
    Payload body = std::move(request.body);
    resources_.Answer(std::move(body), route.access,
                      [this, &route, model = std::move(model), request = std::move(request),
                       reply = std::move(reply)](absl::StatusOr<Payload> plain) mutable {
                        if (!plain.ok()) return reply(plain.status());
                        request.body = *std::move(plain);
                        reply(route.answer({server_state_, request, model.name, model.version}));
                      });
  }

  HttpReply Refusal(int status, std::string_view cause) override {
    server_state_.metrics.CountHttpRefusal(status);
    return {status, ErrorJson(cause)};
  }

 private:
  HttpReply Refusal(int status, std::string_view cause, std::string_view header,
                    std::string_view value) {
    HttpReply reply = Refusal(status, cause);
    reply.headers.emplace_back(header, value);
    return reply;
  }

  const ServerState& server_state_;
  CallResources& resources_;
};

}  // namespace

std::unique_ptr<HttpHandler> NewHttpApi(const ServerState& server_state, CallResources& resources) {
  return std::make_unique<HttpApi>(server_state, resources);
}

}  // namespace larder::serve
