#include "memwarden/log.hpp"

#include <spdlog/async.h>
#include <spdlog/async_logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <cstdlib>
#include <memory>

#include "memwarden/units.hpp"

namespace memwarden::log {
namespace {

constexpr std::size_t queue_capacity = 1024;

struct LogState {
  LogState() {
    // journald adds the timestamp, and reads the priority from a prefix.
    sink->set_pattern(to_journal ? "%v" : "%Y-%m-%d %H:%M:%S.%e %l: %v");
  }
  bool to_journal = secure_getenv("JOURNAL_STREAM") != nullptr && secure_getenv("RUNTIME_DIRECTORY") != nullptr;
  Level threshold = Level::info;
  std::function<void(std::string_view)> handler;
  spdlog::sink_ptr sink = std::make_shared<spdlog::sinks::stderr_sink_mt>();
  std::shared_ptr<spdlog::details::thread_pool> thread_pool;
  std::shared_ptr<spdlog::logger> logger = std::make_shared<spdlog::logger>("", sink);
};

LogState& get_log_state() {
  static LogState instance;
  return instance;
}

}  // namespace

void write(Level level, std::string_view line) {
  constexpr std::array levels{spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  constexpr std::array priorities{"<6>", "<4>", "<3>"};
  const LogState& state = get_log_state();
  if (level < state.threshold) return;
  if (state.handler) {
    state.handler(line);
    return;
  }
  const auto index = std::to_underlying(level);
  const std::string text = (state.to_journal ? priorities.at(index) : "") + escape_text(line);
  state.logger->log(levels.at(index), spdlog::string_view_t{text});
}

void set_threshold(Level level) { get_log_state().threshold = level; }

void set_handler(std::function<void(std::string_view)> handler) { get_log_state().handler = std::move(handler); }

InBackground::InBackground() {
  LogState& state = get_log_state();
  state.thread_pool = std::make_shared<spdlog::details::thread_pool>(queue_capacity, 1);
  state.logger = std::make_shared<spdlog::async_logger>("", state.sink, state.thread_pool,
                                                        spdlog::async_overflow_policy::overrun_oldest);
}

InBackground::~InBackground() {
  LogState& state = get_log_state();
  state.logger = std::make_shared<spdlog::logger>("", state.sink);
  state.thread_pool.reset();
}

}  // namespace memwarden::log
