// HotIds lists the ids whose rows a model's caches hold, table by table, so that another model or a
// later process can start with the same rows in its caches. See Model::CollectHotIds and
// Model::Warm.

#ifndef LARDER_FLOW_MODEL_HOT_IDS_HOT_IDS_H_
#define LARDER_FLOW_MODEL_HOT_IDS_HOT_IDS_H_

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace larder {

// A value that holds ids and no rows. It takes one or two bytes for an id of a dense table, and up
// to ten for a key. The const methods are thread-safe.
class HotIds {
 public:
  static constexpr int kMaxUses = 15;
  // The most ids that are collected from a model or read from a file.
  static constexpr int64_t kMaxIds = int64_t{1} << 26;

  // One table's ids. `uses[i]` ranks `ids[i]` by how often it was used of late, from 0 to kMaxUses.
  struct List {
    std::vector<int64_t> ids;
    std::vector<uint8_t> uses;
  };

  // Replaces a table's list, of which the kMaxIds most used ids are kept. The ids may come in any
  // order and may repeat. The two vectors must be equally long.
  void Set(const std::string& table, List list);

  // The ids ascend as unsigned numbers. The list is empty if there is no such table.
  List Get(std::string_view table) const;

  // The tables that have a list, even an empty list, in alphabetical order.
  std::vector<std::string> tables() const;
  // The number of ids in all tables.
  int64_t size() const;

  // Drops the least used ids until at most `max_ids` remain. Each table keeps the same share.
  void KeepMostUsed(int64_t max_ids);

  // Tops up each list with the most used ids of that table in `older`, until the list is as long as
  // the older list. So what a half-filled cache holds does not displace what a full cache held. An
  // id counts one use less than it does in `older`, unless it counts more here. Tables that have no
  // list here are ignored.
  void TopUpFrom(const HotIds& older);

  // For a pipeline, whose tables have their stage's name in front. Add puts `prefix` before the
  // names in `stage`, and Under returns the tables that start with `prefix`, without the prefix.
  void Add(std::string_view prefix, HotIds stage);
  HotIds Under(std::string_view prefix) const;

  // The contents of a file. Parse fails with Unimplemented for another version of the format, and
  // with DataLoss for any other bad input.
  std::string Serialize() const;
  static absl::StatusOr<HotIds> Parse(std::string_view bytes);

  // The file appears whole or not at all, and only its owner may read it, since ids often identify
  // people. Its folder must exist.
  absl::Status Save(const std::string& path) const;
  // NotFound if there is no such file. Otherwise fails as Parse does, or if it cannot be read.
  static absl::StatusOr<HotIds> Load(const std::string& path);

  friend bool operator==(const HotIds&, const HotIds&) = default;

 private:
  // How many ids there are with each number of uses.
  using Histogram = std::array<int64_t, kMaxUses + 1>;

  // A list in the file's encoding.
  struct Packed {
    std::string bytes;
    Histogram histogram{};

    friend bool operator==(const Packed&, const Packed&) = default;
  };

  class Packer;

  static Packed TopUp(const Packed& newer, const Packed& older);

  std::map<std::string, Packed, std::less<>> tables_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_HOT_IDS_HOT_IDS_H_
