#include "ps/store/valkey/client.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "ps/store/valkey/backoff.h"
#include "ps/store/valkey/outages.h"
#include "ps/store/valkey/server_errors.h"
#include "ps/store/valkey/topology.h"

namespace larder::ps::valkey {
namespace {

constexpr int kMaxRounds = 100;
// Redirections are followed at once, unless they go on for this many rounds.
constexpr int kPromptRounds = 4;
constexpr std::string_view kAsking = "*1\r\n$6\r\nASKING\r\n";

}  // namespace

struct Client::Shared {
  Shared(const Endpoint& endpoint, std::chrono::milliseconds timeout)
      : timeout(timeout),
        pool(endpoint.access, timeout),
        sentinel_pool(endpoint.sentinel_access, timeout),
        topology(endpoint, pool, sentinel_pool),
        outages(pool, topology, timeout) {}
  ~Shared() {
    pool.Close();
    sentinel_pool.Close();
  }

  const std::chrono::milliseconds timeout;
  ConnectionPool pool;
  ConnectionPool sentinel_pool;
  Topology topology;
  Outages outages;
};

absl::StatusOr<std::shared_ptr<Client>> Client::Connect(const Endpoint& endpoint,
                                                        std::chrono::milliseconds timeout) {
  auto shared = std::make_shared<Shared>(endpoint, timeout);
  LARDER_RETURN_IF_ERROR(
      shared->topology.Discover(Clock::now() + timeout * std::ssize(endpoint.hosts)));
  return std::shared_ptr<Client>(new Client(std::move(shared), std::nullopt));
}

std::shared_ptr<Client> Client::WithPatience(Clock::duration patience) const {
  return std::shared_ptr<Client>(new Client(shared_, patience));
}

void Client::Reconnect(const Address& server) { shared_->pool.Disconnect(server); }

std::vector<Address> Client::Primaries() { return shared_->topology.Primaries(); }

void Client::RefreshPrimaries(Clock::time_point deadline) { shared_->topology.Refresh(deadline); }

std::chrono::milliseconds Client::timeout() const { return shared_->timeout; }

absl::Status Client::Run(const KeyCommands& commands, OnReply on_reply) {
  if (commands.size() == 0) return absl::OkStatus();
  const Clock::time_point deadline = Clock::now() + timeout();
  std::vector<Task> tasks(commands.size());
  for (size_t i = 0; i < tasks.size(); ++i) tasks[i].command = i;
  absl::Status cause;
  Backoff backoff(timeout());
  for (int rounds = 0; rounds < kMaxRounds && Clock::now() < deadline; ++rounds) {
    Round round{.start = Clock::now(), .deadline = deadline};
    Route(commands, tasks, round);
    LARDER_RETURN_IF_ERROR(CheckOutages(round));
    Send(commands, on_reply, round);
    ReportOutages(round);
    if (!round.failure.ok() || round.left.empty()) return round.failure;
    tasks = std::move(round.left);
    const bool failed = !round.transient_error.ok();
    // If the deadline cut this round short, an earlier round's error is more informative.
    if (failed && (cause.ok() || Clock::now() < deadline)) cause = round.transient_error;
    if (failed || rounds >= kPromptRounds) backoff.Pause(round.deadline);
    if (failed) RefreshPrimaries(round.deadline);
  }
  return absl::UnavailableError(
      absl::StrCat("gave up within ", timeout().count(),
                   " ms: ", cause.ok() ? "the servers keep redirecting" : cause.message()));
}

void Client::Route(const KeyCommands& commands, absl::Span<const Task> tasks, Round& round) {
  std::vector<CommandPipeline>& pipelines = round.pipelines;
  shared_->topology.WithSlots([&](const SlotMap& slots) {
    const Address* last_address = nullptr;
    size_t to = 0;
    for (const Task& task : tasks) {
      const Address& address =
          task.asked_to ? *task.asked_to : slots.OwnerOf(commands.slot(task.command));
      if (std::exchange(last_address, &address) != &address)
        to = std::ranges::find(pipelines, address, &CommandPipeline::address) - pipelines.begin();
      if (to == pipelines.size()) {
        pipelines.push_back({address});
        round.senders.emplace_back();
      }
      if (task.asked_to) {
        pipelines[to].commands.push_back(kAsking);
        round.senders[to].push_back(nullptr);
      }
      pipelines[to].commands.push_back(commands.encoded(task.command));
      round.senders[to].push_back(&task);
    }
  });
  round.out_of_service.resize(pipelines.size());
}

absl::Status Client::CheckOutages(Round& round) {
  if (!patience_) return absl::OkStatus();
  for (const CommandPipeline& pipeline : round.pipelines) {
    const std::optional<Outage> outage = shared_->outages.Find(pipeline.address);
    if (!outage) continue;
    round.deadline = std::min(round.deadline, outage->since + *patience_);
    if (round.deadline > Clock::now()) continue;
    return absl::UnavailableError(
        absl::StrCat(outage->cause.message(), "; reads fail at once until the server is back"));
  }
  return absl::OkStatus();
}

void Client::Send(const KeyCommands& commands, OnReply on_reply, Round& round) {
  shared_->pool.Exchange(
      absl::MakeSpan(round.pipelines), round.deadline, [&](size_t i, size_t j, Reply reply) {
        const Task* const task = round.senders[i][j];
        if (task == nullptr || !round.failure.ok()) return;
        if (reply.is_error()) {
          HandleError(reply.text(), i, task->command, commands.slot(task->command), round);
        } else {
          round.failure = on_reply(task->command, reply);
        }
      });
  for (const Address& server : round.read_only) Reconnect(server);
  for (size_t i = 0; i < round.pipelines.size(); ++i) {
    const CommandPipeline& pipeline = round.pipelines[i];
    (absl::IsUnavailable(pipeline.failure) ? round.transient_error : round.failure)
        .Update(pipeline.failure);
    for (const Task* task : absl::MakeSpan(round.senders[i]).subspan(pipeline.answered)) {
      if (task != nullptr) round.left.push_back({task->command});
    }
  }
}

void Client::HandleError(std::string_view error, size_t pipeline, size_t command, int slot,
                         Round& round) {
  const Address& from = round.pipelines[pipeline].address;
  std::optional<Redirect> redirect = Redirect::Parse(error, from);
  if (!redirect) {
    const absl::Status status = StatusOfError(error, from);
    (absl::IsUnavailable(status) ? round.transient_error : round.failure).Update(status);
    if (IsOutOfService(error)) round.out_of_service[pipeline] = status;
    if (IsReadOnly(error)) round.read_only.insert(from);
    round.left.push_back({command});
  } else if (redirect->permanent) {
    shared_->topology.Assign(slot, redirect->address);
    round.left.push_back({command});
  } else {
    round.left.push_back({command, std::move(redirect->address)});
  }
}

// A writer's call begins no outage, so that the renewal of a lease does not use up the patience of
// the reads that come later.
void Client::ReportOutages(const Round& round) {
  for (size_t i = 0; i < round.pipelines.size(); ++i) {
    const CommandPipeline& pipeline = round.pipelines[i];
    const absl::Status& cause = pipeline.unreachable ? pipeline.failure : round.out_of_service[i];
    if (!cause.ok() && patience_) shared_->outages.Begin(pipeline.address, {round.start, cause});
    if (cause.ok() && pipeline.failure.ok()) shared_->outages.End(pipeline.address);
  }
}

absl::StatusOr<std::string> Client::Ask(const Address& server,
                                        absl::Span<const std::string_view> words) {
  absl::StatusOr<std::string> text;
  LARDER_RETURN_IF_ERROR(shared_->pool.Exchange(server, {Encode(words)}, Clock::now() + timeout(),
                                                [&](size_t, Reply reply) {
                                                  text = std::string(reply.text());
                                                  if (reply.is_error())
                                                    text = StatusOfError(reply.text(), server);
                                                }));
  return text;
}

}  // namespace larder::ps::valkey
