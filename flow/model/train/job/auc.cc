#include "flow/model/train/job/auc.h"

#include <algorithm>
#include <bit>

namespace larder {

void Auc::Add(float score, bool positive, double weight) {
  const auto bits = std::bit_cast<uint32_t>(score == 0 ? 0.0F : score);
  const uint32_t key = bits >> 31 == 0 ? bits | 0x80000000U : ~bits;
  bins_.push_back({key, positive ? weight : 0, positive ? 0 : weight});
  if (bins_.size() < capacity_) return;
  for (SortAndMerge(); bins_.size() > std::max<size_t>(capacity_ / 2, 1); SortAndMerge())
    mask_ <<= 1;
}

void Auc::SortAndMerge() {
  for (Bin& bin : bins_) bin.key &= mask_;
  std::ranges::sort(bins_, {}, &Bin::key);
  size_t count = 0;
  for (const Bin bin : bins_) {
    if (count == 0 || bins_[count - 1].key != bin.key) {
      bins_[count++] = bin;
      continue;
    }
    bins_[count - 1].positives += bin.positives;
    bins_[count - 1].negatives += bin.negatives;
  }
  bins_.resize(count);
}

std::optional<double> Auc::Area() {
  SortAndMerge();
  double positives = 0;
  double negatives = 0;
  double pairs_in_order = 0;
  for (const Bin& bin : bins_) {
    pairs_in_order += bin.positives * (negatives + bin.negatives / 2);
    positives += bin.positives;
    negatives += bin.negatives;
  }
  if (positives == 0 || negatives == 0) return std::nullopt;
  return pairs_in_order / (positives * negatives);
}

}  // namespace larder
