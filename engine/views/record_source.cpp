#include "views/record_source.hpp"

#include <algorithm>
#include <format>
#include <iostream>

#include "views/formatting.hpp"

namespace memwarden::views {

using record::Reader;

RecordSource::RecordSource(RecordPaths paths) : paths_(std::move(paths)), readable_paths_(paths_) {
  for_each_reader([](const Reader&) {});  // reports unreadable files before any output
}

// Only one file is open at a time, so the number of files is not limited by RLIMIT_NOFILE.
void RecordSource::for_each_reader(const std::function<void(const Reader&)>& visit) const {
  for (auto path = readable_paths_.begin(); path != readable_paths_.end();) {
    try {
      visit(Reader(*path));
      ++path;
    } catch (const record::ReadError& error) {
      if (readable_paths_.size() == 1) throw;
      std::cerr << std::format("memwarden: warning: {}; skipping its unread jobs\n", error.what());
      path = readable_paths_.erase(path);
    }
  }
}

void RecordSource::for_each_run(record::SampleSelection selection, const RunVisitor& visit) const {
  for_each_reader([&](const Reader& reader) { reader.for_each_run(selection, visit); });
}

void RecordSource::map_runs(const record::RunMapper& map) const {
  for_each_reader([&](const Reader& reader) { reader.map_runs(map); });
}

std::vector<record::Run> RecordSource::find_runs(const std::string& job_id) const {
  std::vector<record::Run> runs;
  for_each_reader([&](const Reader& reader) { runs.append_range(reader.find_runs(job_id)); });
  return runs;
}

std::string RecordSource::describe_coverage() const {
  std::vector<WallTime> times;
  for_each_reader([&](const Reader& reader) {
    if (const auto span = reader.get_time_span()) times.insert(times.end(), {span->from, span->to});
  });
  if (times.empty()) return "the record, which is still empty";
  const auto [first, last] = std::ranges::minmax(times);
  return std::format("the record, which goes back to {} and ends at {}", format_time(first), format_time(last));
}

std::optional<std::int64_t> RecordSource::count_runs() const {
  std::int64_t count = 0;
  for_each_reader([&](const Reader& reader) { count += reader.count_runs(); });
  return count;
}

std::optional<std::int64_t> RecordSource::count_violations() const {
  std::int64_t count = 0;
  for_each_reader([&](const Reader& reader) { count += reader.count_violations(); });
  return count;
}

void RecordSource::for_each_node(const NodeVisitor& visit) const {
  for_each_reader([&](const Reader& reader) {
    visit({.name = reader.get_node_name(),
           .time_span = reader.get_time_span().value_or(record::TimeSpan{}),
           .rows = reader.read_node_rows()});
  });
}

bool RecordSource::reads_file(const std::filesystem::path& path) const {
  std::error_code error;
  return std::ranges::any_of(paths_, [&](const auto& record_path) { return equivalent(record_path, path, error); });
}

}  // namespace memwarden::views
