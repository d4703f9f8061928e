#include "flow/serve/net/workers.h"

#include <utility>

#include "boost/asio/post.hpp"
#include "boost/asio/thread_pool.hpp"

namespace larder::serve {

Workers::Workers(int threads) : pool_(std::make_unique<boost::asio::thread_pool>(threads)) {}

Workers::~Workers() { pool_->join(); }

void Workers::Post(absl::AnyInvocable<void()> task) { boost::asio::post(*pool_, std::move(task)); }

}  // namespace larder::serve
