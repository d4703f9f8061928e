#include "ps/store/extent_reader.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <random>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include "base/status.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder::ps {
namespace {

// A file of random bytes, whose size is no multiple of a block.
class ExtentReaderTest : public ::testing::Test {
 protected:
  static constexpr int64_t kSize = (3 << 20) + 77;

  static std::string RandomBytes() {
    std::mt19937_64 random(1);
    std::string bytes(kSize, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    return bytes;
  }

  std::shared_ptr<const File> OpenFile() const {
    return std::make_shared<File>(File::Open(path_).value());
  }

  void DropFromPageCache() const {
    fsync(file_->fd());
    posix_fadvise(file_->fd(), 0, 0, POSIX_FADV_DONTNEED);
  }

  int CountDescriptors() const {
    int count = 0;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
      std::error_code ignored;
      count += std::filesystem::equivalent(entry.path(), path_, ignored);
    }
    return count;
  }

  // Reads the extents, to places that do not touch. Internal if any byte is then wrong.
  absl::Status Check(const ExtentReader& reader, std::vector<Extent> extents) const {
    std::string expected;
    for (const Extent& extent : extents)
      expected += bytes_.substr(extent.offset, extent.size) + '.';
    size_t size = 0;
    for (const Extent& extent : extents) size += extent.size + 1;
    std::string read(size, '.');
    auto* to = reinterpret_cast<std::byte*>(read.data());
    for (Extent& extent : extents) extent.to = std::exchange(to, to + extent.size + 1);
    LARDER_RETURN_IF_ERROR(reader.Read(extents));
    return read == expected ? absl::OkStatus() : absl::InternalError("wrong bytes");
  }

  // One short extent in each page, in an order that lets none share a read.
  static std::vector<Extent> Descending() {
    std::vector<Extent> extents;
    for (int64_t offset = kSize - 64; offset >= 0; offset -= 4096) extents.push_back({offset, 64});
    return extents;
  }

  const TempFolder folder_;
  const std::string bytes_ = RandomBytes();
  const std::string path_ = folder_.Write("bytes", bytes_);
  const std::shared_ptr<const File> file_ = OpenFile();
};

// The parameters are direct I/O and io_uring.
class EveryWayToReadTest : public ExtentReaderTest,
                           public ::testing::WithParamInterface<std::tuple<bool, bool>> {
 protected:
  void SetUp() override {
    reader_ = ExtentReader::Create(file_, std::get<0>(GetParam()), std::get<1>(GetParam()));
    if (absl::IsFailedPrecondition(reader_.status())) GTEST_SKIP() << reader_.status();
    LARDER_ASSERT_OK(reader_);
  }

  absl::StatusOr<ExtentReader> reader_;
};

INSTANTIATE_TEST_SUITE_P(, EveryWayToReadTest,
                         ::testing::Combine(::testing::Bool(), ::testing::Bool()));

TEST_P(EveryWayToReadTest, ReadsRandomExtentsOnSeveralThreads) {
  const auto read = [&](uint64_t seed) {
    std::mt19937_64 random(seed);
    // A number below 2^bits, and as likely to have few bits as many.
    const auto any_scale = [&](int bits) {
      const int64_t limit = int64_t{1} << random() % (bits + 1);
      return static_cast<int64_t>(random() % limit);
    };
    for (int call = 0; call < 40; ++call) {
      if (call % 16 == 0) DropFromPageCache();
      std::vector<Extent> extents(any_scale(10));
      int64_t end = 0;
      for (Extent& extent : extents) {
        const auto size = std::min<int64_t>(1 + any_scale(random() % 16 == 0 ? 19 : 9),
                                            reader_->max_extent_size());
        // Most extents follow the one before. Some overlap it, and some lie anywhere.
        int64_t offset = end + any_scale(15);
        if (random() % 8 == 0) offset = end - any_scale(9);
        if (random() % 8 == 0) offset = static_cast<int64_t>(random() % kSize);
        extent = {std::clamp<int64_t>(offset, 0, kSize - size), static_cast<size_t>(size)};
        end = extent.offset + size;
      }
      LARDER_ASSERT_OK(Check(*reader_, extents)) << "seed " << seed << ", call " << call;
    }
  };
  const std::jthread other(read, 1);
  read(2);
}

TEST_P(EveryWayToReadTest, ReportsAFileThatEndsEarlyAndReadsOn) {
  LARDER_ASSERT_OK(Check(*reader_, Descending()));
  for (const int64_t size : {int64_t{9000}, int64_t{8192}}) {
    ASSERT_EQ(truncate(path_.c_str(), size), 0);
    const auto ends = StatusIs(absl::StatusCode::kDataLoss, ::testing::HasSubstr(path_));
    EXPECT_THAT(Check(*reader_, Descending()), ends);
    EXPECT_THAT(Check(*reader_, {{size - 20, 10}, {size - 9, 10}}), ends);
    LARDER_EXPECT_OK(Check(*reader_, std::vector<Extent>(300, {size - 10, 10})));
  }
}

TEST_P(EveryWayToReadTest, ServesAForkedChildAndItsParentAtOnce) {
  LARDER_ASSERT_OK(Check(*reader_, Descending()));
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  absl::Status status;
  for (int i = 0; i < 3; ++i) status.Update(Check(*reader_, Descending()));
  if (child == 0) _exit(status.ok() ? 0 : 1);
  int outcome = -1;
  ASSERT_EQ(waitpid(child, &outcome, 0), child);
  EXPECT_EQ(outcome, 0);
  LARDER_EXPECT_OK(status);
}

TEST_F(ExtentReaderTest, SharesDescriptorsAndClosesThem) {
  std::vector<ExtentReader> readers;
  for (int i = 0; i < 10; ++i) {
    readers.push_back(ExtentReader::Create(file_, false, true).value());
    LARDER_ASSERT_OK(Check(readers.back(), Descending()));
  }
  EXPECT_EQ(CountDescriptors(), 2);
  readers.clear();
  EXPECT_EQ(CountDescriptors(), 1);
}

TEST_F(ExtentReaderTest, TakesAnEighthOfTheLimitOnOpenFiles) {
  constexpr int kFiles = 30;
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &before), 0);
  const rlimit low = {128, before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &low), 0);
  std::vector<ExtentReader> readers;
  for (int i = 0; i < kFiles; ++i) {
    readers.push_back(ExtentReader::Create(OpenFile(), false, true).value());
    LARDER_EXPECT_OK(Check(readers.back(), Descending()));
  }
  EXPECT_EQ(CountDescriptors(), 1 + kFiles + 128 / 8);
  setrlimit(RLIMIT_NOFILE, &before);
}

TEST_F(ExtentReaderTest, TellsWhetherRecentReadsWaited) {
  const ExtentReader reader = ExtentReader::Create(file_, false, true).value();
  EXPECT_FALSE(reader.reads_wait());
  DropFromPageCache();
  char byte = 0;
  const iovec into = {&byte, 1};
  if (preadv2(file_->fd(), &into, 1, kSize / 2, RWF_NOWAIT) >= 0 || errno != EAGAIN)
    GTEST_SKIP() << "the file has no disk behind it";
  // Where io_uring is forbidden, a call counts only the few waits that it cannot overlap.
  for (int i = 0; i < 200 && !reader.reads_wait(); ++i) {
    DropFromPageCache();
    LARDER_ASSERT_OK(Check(reader, Descending()));
  }
  EXPECT_TRUE(reader.reads_wait());
  for (int i = 0; i < 200 && reader.reads_wait(); ++i)
    LARDER_ASSERT_OK(Check(reader, Descending()));
  EXPECT_FALSE(reader.reads_wait());
}

}  // namespace
}  // namespace larder::ps
