// Owned descriptors, and the small reads and writes that kernel files need.
#pragma once

#include <fcntl.h>

#include <cerrno>
#include <charconv>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "memwarden/result.hpp"

namespace memwarden {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int number) : number_(number) {}
  Fd(Fd&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Fd();

  [[nodiscard]] int get() const { return number_; }
  void release() { number_ = -1; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

Fd open_at(int directory, const char* name, int flags, mode_t mode = 0);
inline Fd open_file(const std::filesystem::path& path, int flags, mode_t mode = 0) {
  return open_at(AT_FDCWD, path.c_str(), flags, mode);
}

// One read at offset 0, into `buffer`. If `file` failed to open, errno must still be that of the open.
Result<std::string_view> read_from_start(const Fd& file, std::span<char> buffer);
// Up to `limit` bytes. An unreadable file reads as empty.
std::string read_all(const Fd& file, std::size_t limit = std::size_t{16} << 20U);
inline std::string read_file(const std::filesystem::path& path) { return read_all(open_file(path, O_RDONLY)); }
bool write_all(const Fd& file, std::string_view text);
// Readers see the old content or the new, never a part.
bool replace_file(const std::filesystem::path& path, std::string_view text, mode_t mode);

// The entries of a directory, of one type such as DT_DIR.
Result<std::vector<std::string>> list_directory(int directory, const char* name, unsigned char type);

inline std::unexpected<std::errc> get_errno_result() { return std::unexpected{static_cast<std::errc>(errno)}; }
std::string get_errno_message();
[[noreturn]] void throw_errno(const std::string& what);

// The number that `text` starts with, after any spaces.
template <typename Number>
std::optional<Number> parse_integer_prefix(std::string_view text, int base = 10) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  Number number{};
  if (std::from_chars(text.data(), text.data() + text.size(), number, base).ec != std::errc{}) return std::nullopt;
  return number;
}

// The non-empty tokens between separators.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

}  // namespace memwarden
