#include "base/file.hpp"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace memwarden {

Fd::~Fd() {
  const int saved_errno = errno;
  if (number_ >= 0) close(number_);
  errno = saved_errno;
}

Fd open_at(int directory, const char* name, int flags, mode_t mode) {
  return Fd{openat(directory, name, flags | O_CLOEXEC, mode)};
}

Result<std::string_view> read_from_start(const Fd& file, std::span<char> buffer) {
  const ssize_t size = file ? pread(file.get(), buffer.data(), buffer.size(), 0) : -1;
  if (size < 0) return get_errno_result();
  return std::string_view{buffer.data(), static_cast<std::size_t>(size)};
}

std::string read_all(const Fd& file, std::size_t limit) {
  std::string text;
  std::array<char, 4096> block{};
  while (file && text.size() < limit) {
    const ssize_t size =
        TEMP_FAILURE_RETRY(read(file.get(), block.data(), std::min(block.size(), limit - text.size())));
    if (size <= 0) break;
    text.append(block.data(), size);
  }
  return text;
}

bool write_all(const Fd& file, std::string_view text) {
  while (file && !text.empty()) {
    const ssize_t size = TEMP_FAILURE_RETRY(write(file.get(), text.data(), text.size()));
    if (size <= 0) return false;
    text.remove_prefix(size);
  }
  return static_cast<bool>(file);
}

bool replace_file(const std::filesystem::path& path, std::string_view text, mode_t mode) {
  const std::string temporary_path = path.native() + ".new";
  const Fd file = open_file(temporary_path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, mode);
  return write_all(file, text) && std::rename(temporary_path.c_str(), path.c_str()) == 0;
}

Result<std::vector<std::string>> list_directory(int directory, const char* name, unsigned char type) {
  Fd file = open_at(directory, name, O_RDONLY | O_DIRECTORY);
  const std::unique_ptr<DIR, int (*)(DIR*)> stream{file ? fdopendir(file.get()) : nullptr, closedir};
  if (!stream) return get_errno_result();
  file.release();
  std::vector<std::string> names;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream
  while (const dirent* entry = readdir(stream.get())) {
    const std::string_view entry_name = entry->d_name;
    if (entry->d_type == type && entry_name != "." && entry_name != "..") names.emplace_back(entry_name);
  }
  return names;
}

std::string get_errno_message() { return std::generic_category().message(errno); }

void throw_errno(const std::string& what) { throw std::system_error{errno, std::generic_category(), what}; }

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> tokens;
  for (std::size_t start = 0; (start = text.find_first_not_of(separators, start)) != std::string_view::npos;) {
    tokens.push_back(text.substr(start, text.find_first_of(separators, start) - start));
    start += tokens.back().size();
  }
  return tokens;
}

}  // namespace memwarden
