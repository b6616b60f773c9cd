#include "views/formatting.hpp"

#include <cerrno>
#include <format>
#include <system_error>

namespace memwarden::views {
namespace {

[[noreturn]] void throw_write_error() {
  throw std::system_error(errno, std::generic_category(), "cannot write the output");
}

}  // namespace

std::string format_time(WallTime time) {
  return std::format("{:%F %T} UTC", std::chrono::floor<std::chrono::seconds>(time));
}

std::string format_count(std::int64_t count, std::string_view noun) {
  return std::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_job_id(const JobIdentity& job) { return escape_text(job.short_id.empty() ? job.id : job.short_id); }

std::string format_rule_name(const JobPolicy& job_policy) {
  return job_policy.rule.empty() ? "[default]" : escape_text(job_policy.rule);
}

std::string format_peak(const record::Run& run) {
  return (run.is_peak_lower_bound() ? "at least " : "") + format_mib(run.get_peak());
}

void write_output(std::string_view text, std::FILE* stream) {
  if (std::fwrite(text.data(), 1, text.size(), stream) != text.size()) throw_write_error();
}

void flush_output(std::FILE* stream) {
  if (std::fflush(stream) != 0) throw_write_error();
}

}  // namespace memwarden::views
