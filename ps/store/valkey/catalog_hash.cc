#include "ps/store/valkey/catalog_hash.h"

#include <random>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status.h"

namespace larder::ps::valkey {
namespace {

constexpr std::string_view kCatalogKey = "larder:catalog";
constexpr std::string_view kGenerationPrefix = "generation:";
constexpr std::string_view kDroppedPrefix = "dropped:";
constexpr std::string_view kPinPrefix = "pin:";
constexpr std::string_view kLastAtPinPrefix = "last-at-pin:";

// Returns the action's result or, if another writer holds the lease, the lease's remaining
// milliseconds as a negative number. A script that has deleted something may write even to a full
// server, so this script deletes first, which lets a generation be dropped from a full server.
constexpr std::string_view kWriterScript = R"lua(
local catalog, space, token, term, action, number, value = KEYS[1], unpack(ARGV)
local lease, name = 'writer:' .. space, space .. '/' .. number
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local holder, expiry = string.match(redis.call('HGET', catalog, lease) or '', '(%S+) (%d+)')
local left = (tonumber(expiry) or 0) - now
if holder ~= token and (action ~= 'take' or left > 0) then return -math.max(left, 1) end
redis.call('HDEL', catalog, lease)
if action == 'release' then return 0 end
redis.call('HSET', catalog, lease, string.format('%s %d', token, now + term))
if action == 'count' then return redis.call('HINCRBY', catalog, 'last:' .. space, 1) end
if action == 'put' then redis.call('HSET', catalog, 'generation:' .. name, value) end
if action == 'drop' then
  if redis.call('HGET', catalog, 'pin:' .. space) == number then return 1 end
  redis.call('HSET', catalog, 'dropped:' .. name, '')
end
if action == 'erase' then redis.call('HDEL', catalog, 'generation:' .. name, 'dropped:' .. name) end
return 0
)lua";

// Returns whether the generation existed and was pinned. Like kWriterScript, it deletes before it
// writes.
constexpr std::string_view kPinScript = R"lua(
local catalog, space, number, last = KEYS[1], unpack(ARGV)
local name = space .. '/' .. number
if redis.call('HEXISTS', catalog, 'generation:' .. name) == 0 or
   redis.call('HEXISTS', catalog, 'dropped:' .. name) == 1 then return 0 end
redis.call('HDEL', catalog, 'pin:' .. space)
redis.call('HSET', catalog, 'pin:' .. space, number, 'last-at-pin:' .. space, last)
return 1
)lua";

std::string RandomToken() {
  std::random_device entropy;
  return absl::StrCat(entropy(), "-", entropy(), "-", entropy());
}

absl::StatusOr<int64_t> AskForInteger(Client& client, absl::Span<const std::string_view> words) {
  int64_t result = 0;
  LARDER_RETURN_IF_ERROR(client.Run(KeyCommands(kCatalogKey, words), [&](size_t, Reply reply) {
    result = reply.integer();
    return absl::OkStatus();
  }));
  return result;
}

// The positive number that follows `prefix`, or 0.
int64_t NumberAfter(std::string_view prefix, std::string_view text) {
  int64_t number = 0;
  return absl::ConsumePrefix(&text, prefix) && absl::SimpleAtoi(text, &number) && number > 0
             ? number
             : 0;
}

}  // namespace

absl::StatusOr<std::set<std::string>> ReadNamespaces(Client& client) {
  std::set<std::string> spaces;
  const auto collect = [&](size_t, Reply fields) {
    for (size_t i = 0; i < fields.size(); ++i) {
      if (std::string_view name = fields[i].text(); absl::ConsumePrefix(&name, kGenerationPrefix))
        spaces.emplace(name.substr(0, name.find('/')));
    }
    return absl::OkStatus();
  };
  LARDER_RETURN_IF_ERROR(client.Run(KeyCommands(kCatalogKey, {"HKEYS", kCatalogKey}), collect));
  return spaces;
}

absl::StatusOr<NamespaceIndex> ReadIndex(Client& client, std::string_view store_namespace) {
  const std::string generation = absl::StrCat(kGenerationPrefix, store_namespace, "/");
  const std::string dropped = absl::StrCat(kDroppedPrefix, store_namespace, "/");
  NamespaceIndex index;
  const auto collect = [&](size_t command, Reply reply) {
    if (command == 1) {
      if (reply.size() != 2) return absl::DataLossError("the server's reply lacks the pin");
      index.pinned = NumberAfter("", reply[0].text());
      index.last_at_pin = NumberAfter("", reply[1].text());
      if (reply[0].is_nil() || index.pinned != 0) return absl::OkStatus();
      return absl::DataLossError(
          absl::StrCat("the pin of '", store_namespace, "' is damaged; unpin it"));
    }
    for (size_t i = 0; i < reply.size(); ++i) {
      const std::string_view field = reply[i].text();
      if (const int64_t number = NumberAfter(generation, field)) index.numbers.insert(number);
      if (const int64_t number = NumberAfter(dropped, field)) index.dropped.insert(number);
    }
    return absl::OkStatus();
  };
  KeyCommands commands(kCatalogKey, {"HKEYS", kCatalogKey});
  commands.Add(kCatalogKey, {"HMGET", kCatalogKey, absl::StrCat(kPinPrefix, store_namespace),
                             absl::StrCat(kLastAtPinPrefix, store_namespace)});
  LARDER_RETURN_IF_ERROR(client.Run(commands, collect));
  return index;
}

absl::StatusOr<std::vector<std::optional<std::string>>> ReadManifests(
    Client& client, std::string_view store_namespace, absl::Span<const int64_t> numbers) {
  KeyCommands commands;
  for (const int64_t number : numbers) {
    commands.Add(kCatalogKey, {"HGET", kCatalogKey,
                               absl::StrCat(kGenerationPrefix, store_namespace, "/", number)});
  }
  std::vector<std::optional<std::string>> manifests(numbers.size());
  LARDER_RETURN_IF_ERROR(client.Run(commands, [&](size_t i, Reply text) {
    if (!text.is_nil()) manifests[i] = text.text();
    return absl::OkStatus();
  }));
  return manifests;
}

absl::Status Pin(Client& client, std::string_view store_namespace, int64_t number, int64_t last) {
  LARDER_ASSIGN_OR_RETURN(
      const int64_t pinned,
      AskForInteger(client, {"EVAL", kPinScript, "1", kCatalogKey, store_namespace,
                             absl::StrCat(number), absl::StrCat(last)}));
  return pinned == 1 ? absl::OkStatus() : absl::NotFoundError("it was dropped");
}

absl::Status Unpin(Client& client, std::string_view store_namespace) {
  return AskForInteger(client, {"HDEL", kCatalogKey, absl::StrCat(kPinPrefix, store_namespace),
                                absl::StrCat(kLastAtPinPrefix, store_namespace)})
      .status();
}

WriterLease::WriterLease(std::shared_ptr<Client> client, std::string_view store_namespace,
                         std::chrono::milliseconds term)
    : client_(std::move(client)),
      store_namespace_(store_namespace),
      term_(term),
      token_(RandomToken()) {}

absl::StatusOr<std::shared_ptr<WriterLease>> WriterLease::Take(std::shared_ptr<Client> client,
                                                               std::string_view store_namespace,
                                                               std::chrono::milliseconds term) {
  std::shared_ptr<WriterLease> lease(new WriterLease(std::move(client), store_namespace, term));
  LARDER_RETURN_IF_ERROR(lease->Act("take").status());
  lease->renewer_ = std::thread(&WriterLease::KeepRenewing, lease.get());
  return lease;
}

WriterLease::~WriterLease() {
  if (!renewer_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  stop_requested_.notify_all();
  renewer_.join();
  Act("release").IgnoreError();  // If this fails, the lease expires.
}

void WriterLease::KeepRenewing() {
  std::unique_lock lock(mutex_);
  while (!stop_requested_.wait_for(lock, term_ / 4, [this] { return stopping_; })) {
    lock.unlock();
    Act("renew").IgnoreError();  // Check() will report a lasting failure.
    lock.lock();
  }
}

absl::Status WriterLease::Check() {
  return Clock::now() < trusted_until_.load() ? absl::OkStatus() : Act("renew").status();
}

absl::StatusOr<int64_t> WriterLease::NextNumber() { return Act("count"); }

absl::Status WriterLease::PutManifest(int64_t number, std::string_view text) {
  return Act("put", number, text).status();
}

absl::Status WriterLease::MarkDropped(int64_t number) {
  LARDER_ASSIGN_OR_RETURN(const int64_t pinned, Act("drop", number));
  return pinned == 1 ? PinnedError() : absl::OkStatus();
}

absl::Status WriterLease::EraseManifest(int64_t number) { return Act("erase", number).status(); }

absl::StatusOr<int64_t> WriterLease::Act(std::string_view action, int64_t number,
                                         std::string_view value) {
  const Clock::time_point start = Clock::now();
  LARDER_ASSIGN_OR_RETURN(
      const int64_t result,
      AskForInteger(*client_, {"EVAL", kWriterScript, "1", kCatalogKey, store_namespace_, token_,
                               absl::StrCat(term_.count()), action, absl::StrCat(number), value}));
  // The other half of the term is for a write that starts just before this moment.
  trusted_until_ = result >= 0 ? start + term_ / 2 : Clock::time_point();
  if (result >= 0) return result;
  if (action != "take")
    return absl::AbortedError("the right to write has passed to another writer");
  return absl::AbortedError(absl::StrCat("another writer is at work; if it has died, try again in ",
                                         (999 - result) / 1000, " s"));
}

}  // namespace larder::ps::valkey
