#include "ps/store/valkey/catalog.h"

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

// Returns the action's result, or if the lease is another's, minus the milliseconds left of it.
// Once a script has deleted something, it may write even to a full server, which lets a generation
// be dropped from one.
constexpr std::string_view kScript = R"lua(
local catalog, lease, token, term, action, field, value = KEYS[1], unpack(ARGV)
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local holder, expiry = string.match(redis.call('HGET', catalog, lease) or '', '(%S+) (%d+)')
local left = (tonumber(expiry) or 0) - now
if holder ~= token and (action ~= 'take' or left > 0) then return -math.max(left, 1) end
redis.call('HDEL', catalog, lease)
if action == 'release' then return 0 end
redis.call('HSET', catalog, lease, string.format('%s %d', token, now + term))
if action == 'count' then return redis.call('HINCRBY', catalog, field, 1) end
if action == 'put' then redis.call('HSET', catalog, field, value) end
if action == 'erase' then redis.call('HDEL', catalog, field) end
return 0
)lua";

std::string RandomToken() {
  std::random_device entropy;
  return absl::StrCat(entropy(), "-", entropy(), "-", entropy());
}

}  // namespace

absl::StatusOr<std::vector<StoreDriver::Manifest>> ReadCatalog(Client& client) {
  std::vector<StoreDriver::Manifest> manifests;
  const auto collect = [&](size_t, Reply fields) {
    for (size_t i = 0; i + 1 < fields.size(); i += 2) {
      std::string_view name = fields[i].text();
      if (!absl::ConsumePrefix(&name, kGenerationPrefix)) continue;
      const size_t slash = name.find('/');
      if (int64_t number = 0;
          slash != name.npos && absl::SimpleAtoi(name.substr(slash + 1), &number)) {
        manifests.push_back(
            {std::string(name.substr(0, slash)), number, std::string(fields[i + 1].text())});
      }
    }
    return absl::OkStatus();
  };
  LARDER_RETURN_IF_ERROR(client.Run({Command(kCatalogKey, {"HGETALL", kCatalogKey})}, collect));
  return manifests;
}

WriterLease::WriterLease(std::shared_ptr<Client> client, std::string_view space,
                         std::chrono::milliseconds term)
    : client_(std::move(client)), space_(space), term_(term), token_(RandomToken()) {}

absl::StatusOr<std::shared_ptr<WriterLease>> WriterLease::Take(std::shared_ptr<Client> client,
                                                               std::string_view space,
                                                               std::chrono::milliseconds term) {
  std::shared_ptr<WriterLease> lease(new WriterLease(std::move(client), space, term));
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
  Act("release").IgnoreError();  // Otherwise it lapses.
}

void WriterLease::KeepRenewing() {
  std::unique_lock lock(mutex_);
  while (!stop_requested_.wait_for(lock, term_ / 4, [this] { return stopping_; })) {
    lock.unlock();
    Act("renew").IgnoreError();  // Check() will meet the trouble.
    lock.lock();
  }
}

absl::Status WriterLease::Check() {
  return Clock::now() < trusted_until_.load() ? absl::OkStatus() : Act("renew").status();
}

absl::StatusOr<int64_t> WriterLease::NextNumber() { return Act("count", "last:" + space_); }

absl::Status WriterLease::PutManifest(int64_t number, std::string_view text) {
  return Act("put", absl::StrCat(kGenerationPrefix, space_, "/", number), text).status();
}

absl::Status WriterLease::EraseManifest(int64_t number) {
  return Act("erase", absl::StrCat(kGenerationPrefix, space_, "/", number)).status();
}

absl::StatusOr<int64_t> WriterLease::Act(std::string_view action, std::string_view field,
                                         std::string_view value) {
  const Clock::time_point start = Clock::now();
  const Command command(kCatalogKey, {"EVAL", kScript, "1", kCatalogKey, "writer:" + space_, token_,
                                      absl::StrCat(term_.count()), action, field, value});
  int64_t result = 0;
  LARDER_RETURN_IF_ERROR(client_->Run({command}, [&](size_t, Reply reply) {
    result = reply.integer();
    return absl::OkStatus();
  }));
  // The other half of the term is for a write that starts just before this moment.
  trusted_until_ = result >= 0 ? start + term_ / 2 : Clock::time_point();
  if (result >= 0) return result;
  if (action != "take")
    return absl::AbortedError("the right to write has passed to another writer");
  return absl::AbortedError(absl::StrCat("another writer is at work; if it has died, try again in ",
                                         (999 - result) / 1000, " s"));
}

}  // namespace larder::ps::valkey
