// libFuzzer's entry point and an assertion, shared by all fuzzers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>

namespace memwarden {

// Each fuzzer defines this.
void fuzz(const std::string& text);

inline void require(bool condition, const char* message) {
  if (!condition) throw std::logic_error{message};
}

}  // namespace memwarden

// NOLINTNEXTLINE(misc-definitions-in-headers): a fuzzer is one source file
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  memwarden::fuzz({data, data + size});
  return 0;
}
