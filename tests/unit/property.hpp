// RapidCheck, and the generators that the property tests share.
#pragma once

#include <gtest/gtest.h>
// RapidCheck uses std::aligned_storage, which C++23 deprecates.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include <rapidcheck/gtest.h>
#pragma GCC diagnostic pop

#include <cstdint>
#include <initializer_list>

namespace memwarden {

inline std::int64_t draw_integer(std::int64_t minimum, std::int64_t maximum) {
  return *rc::gen::inRange(minimum, maximum + 1);
}
inline bool draw_bool() { return *rc::gen::arbitrary<bool>(); }

template <typename Value>
Value draw_one_of(std::initializer_list<Value> values) {
  return std::data(values)[*rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::size_t>(0, values.size()))];
}

}  // namespace memwarden
