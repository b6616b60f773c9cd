#include "policy/loader.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <system_error>

#include "base/file.hpp"

namespace memwarden {
namespace {

namespace fs = std::filesystem;
using text::make_error;
using text::ParseResult;

constexpr Duration first_read_timeout = std::chrono::seconds{5};

// A dangling symlink is present: reading it is an error.
bool is_absent(const fs::path& path) {
  std::error_code error;
  return fs::symlink_status(path, error).type() == fs::file_type::not_found;
}

bool is_blank(std::string_view content) {
  using namespace std::string_view_literals;
  return remove_byte_order_mark(content).find_first_not_of("\0 \t\r\n"sv) == std::string_view::npos;
}

// Reads one byte more than max_policy_bytes, so that the parser reports the size.
ParseResult<std::string> read_policy_file(const fs::path& path) {
  // Without O_NONBLOCK, opening a FIFO that has no writer blocks forever.
  const Fd file = open_file(path, O_RDONLY | O_NOCTTY | O_NONBLOCK);
  if (!file || fcntl(file.get(), F_SETFL, 0) != 0) return std::unexpected{get_errno_message()};
  if (pollfd input{.fd = file.get(), .events = POLLIN}; poll(&input, 1, first_read_timeout.count()) == 0)
    return make_error("nothing was written to it for {}", format_duration(first_read_timeout));
  std::string content = read_all(file, max_policy_bytes + 1);
  // read_all returns at an error as it does at the end of the file.
  if (char byte = 0; read(file.get(), &byte, 1) < 0) return std::unexpected{get_errno_message()};
  // A pipe is empty if its writer failed, or on a reload. Neither case may select the defaults.
  if (std::error_code error; content.empty() && fs::is_fifo(path, error)) return make_error("the pipe is empty");
  return content;
}

// In a directory such as /tmp, any user could create policy.d next to the policy file of another.
bool is_untrusted_directory(const fs::path& directory) {
  struct stat own_status{};
  struct stat parent_status{};
  return lstat(directory.c_str(), &own_status) == 0 && own_status.st_uid != 0 && own_status.st_uid != geteuid() &&
         stat((directory.parent_path() / ".").c_str(), &parent_status) == 0 && (parent_status.st_mode & S_IWOTH) != 0;
}

// The entries of `directory` that are not hidden, sorted by name.
ParseResult<std::vector<fs::path>> list_drop_in_directory(const fs::path& directory) {
  std::vector<fs::path> paths;
  if (is_absent(directory)) return paths;
  if (is_untrusted_directory(directory)) return make_error("another user owns it, and its parent is world-writable");
  std::error_code error;
  for (fs::directory_iterator entry{directory, error}; !error && entry != fs::directory_iterator{};
       entry.increment(error))
    if (!entry->path().filename().native().starts_with('.')) paths.push_back(entry->path());
  if (error) return std::unexpected{error.message()};
  std::ranges::sort(paths);
  return paths;
}

ParseResult<std::vector<fs::path>> list_policy_paths(const std::optional<fs::path>& path,
                                                     std::vector<std::string>& warnings) {
  const fs::path main_path = path.value_or(default_policy_path);
  const fs::path directory = main_path.parent_path() / "policy.d";
  const auto entries = list_drop_in_directory(directory);
  if (!entries)
    return make_error("{}: cannot read the drop-in directory: {}", escape_text(directory.native()), entries.error());
  std::vector<fs::path> paths;
  if (path || !is_absent(main_path)) paths.push_back(main_path);
  for (const fs::path& entry : *entries) {
    if (entry.extension() == ".toml")
      paths.push_back(entry);
    else
      warnings.push_back(escape_text(entry.native()) + ": warning: ignored, because its name does not end in .toml");
  }
  return paths;
}

ParseResult<Policy> load_policy_without_warnings(const std::optional<fs::path>& path,
                                                 EmptyFileHandling empty_file_handling) {
  std::vector<std::string> warnings;
  return load_policy_files(path, empty_file_handling, warnings).transform([](ParsedPolicy parsed) {
    return std::move(parsed.policy);
  });
}

}  // namespace

ParseResult<ParsedPolicy> load_policy_files(const std::optional<fs::path>& path, EmptyFileHandling empty_file_handling,
                                            std::vector<std::string>& warnings) {
  const auto paths = list_policy_paths(path, warnings);
  if (!paths) return std::unexpected{paths.error()};
  std::vector<SourceFile> files;
  std::size_t total_bytes = 0;
  for (const fs::path& file_path : *paths) {
    const std::string name = escape_text(file_path.native());
    auto content = read_policy_file(file_path);
    if (!content) return make_error("{}: cannot read the policy: {}", name, content.error());
    if (is_blank(*content) && content->size() <= max_policy_bytes) {
      constexpr std::string_view advice = "if that is intended, put a comment in it";
      if (empty_file_handling == EmptyFileHandling::reject)
        return make_error("{}: the file is empty, as after a failed deployment; {}", name, advice);
      warnings.push_back(std::format("{}: warning: the file is empty, so a reload will reject it; {}", name, advice));
    }
    total_bytes += content->size();
    files.push_back({.name = file_path.native(), .content = std::move(*content)});
    if (total_bytes > max_policy_bytes) break;
  }
  return parse_policy_files(files);
}

ParseResult<Policy> load_policy(const std::optional<fs::path>& path) {
  return load_policy_without_warnings(path, EmptyFileHandling::warn);
}

ParseResult<Policy> reload_policy(const std::optional<fs::path>& path) {
  return load_policy_without_warnings(path, EmptyFileHandling::reject);
}

}  // namespace memwarden
