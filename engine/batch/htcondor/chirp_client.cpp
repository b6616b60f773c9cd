#include "batch/htcondor/chirp_client.hpp"

#include <algorithm>
#include <cctype>
#include <format>

#include "base/file.hpp"

namespace memwarden {
namespace {

constexpr Duration slow_reply_time = std::chrono::seconds{2};

bool is_immediate(const ChirpUpdate& update) { return update.delivery != ChirpDelivery::delayed; }

}  // namespace

std::optional<ChirpConfig> parse_chirp_config(std::string_view text) {
  const auto tokens = split(text, " \n");
  if (tokens.size() != 3) return std::nullopt;
  const auto port = parse_integer_prefix<std::uint16_t>(tokens[1]);
  const bool is_alphanumeric =
      std::ranges::all_of(tokens[2], [](unsigned char byte) { return std::isalnum(byte) != 0; });
  if (!port || !is_alphanumeric || tokens[2].size() > 128) return std::nullopt;
  return ChirpConfig{.port = *port, .cookie = std::string{tokens[2]}};
}

std::string format_chirp_command(const ChirpUpdate& update) {
  std::string line = update.name.empty()
                         ? "ulog "
                         : std::format("set_job_attr{} {} ", is_immediate(update) ? "" : "_delayed", update.name);
  for (const char character : update.expression) {
    if (character == ' ' || character == '\\') line += '\\';
    line += character;
  }
  return line + '\n';
}

void ChirpClient::connect(const ChirpEndpoint& endpoint, Handler on_idle) {
  on_idle_ = std::move(on_idle);
  // The reply to the cookie comes first, and nothing else is sent before it.
  unanswered_ = {ChirpUpdate{}};
  connection_ = host_.connect_socket(
      endpoint.address,
      {.on_connected = [this, cookie = endpoint.cookie] { send_lines(std::format("cookie {}\n", cookie)); },
       .on_data = [this](std::string_view data) { handle_data(data); }});
}

void ChirpClient::enqueue(ChirpUpdate update) {
  // The starter reads one line in each iteration of its loop, and the last peak must not wait behind repeats.
  if (!is_immediate(update) && std::exchange(delayed_values_[update.name], update.expression) == update.expression)
    return;
  if (is_immediate(update) && is_immediate_refused_) return;
  std::erase_if(queue_, [&](const ChirpUpdate& queued) {
    return queued.name == update.name && is_immediate(queued) == is_immediate(update);
  });
  queue_.push_back(std::move(update));
}

// At most one immediate update is outstanding, so that a slow schedd blocks the starter only once.
void ChirpClient::flush() {
  if (!is_connected() || !unanswered_.empty()) return;
  std::string lines;
  while (!queue_.empty() && (unanswered_.empty() || !is_immediate(unanswered_.back()))) {
    lines += format_chirp_command(queue_.front());
    unanswered_.push_back(std::move(queue_.front()));
    queue_.erase(queue_.begin());
  }
  if (!lines.empty()) send_lines(lines);
}

// With nothing unanswered the socket's buffer is empty, so a few lines always fit.
void ChirpClient::send_lines(const std::string& lines) {
  send_time_ = host_.get_time();
  if (!connection_->send(lines)) disconnect();
}

void ChirpClient::handle_data(std::string_view data) {
  if (data.empty()) disconnect();
  for (const char character : data) {
    is_reply_negative_ = is_reply_negative_ || character == '-';
    if (character != '\n' || unanswered_.empty()) continue;
    const bool was_immediate = is_immediate(unanswered_.front());
    unanswered_.erase(unanswered_.begin());
    if (std::exchange(is_reply_negative_, false) && was_immediate) {
      is_immediate_refused_ = true;
      std::erase_if(queue_, is_immediate);
    } else if (was_immediate && host_.get_time() - send_time_ > slow_reply_time) {
      std::erase_if(queue_, [](const ChirpUpdate& update) { return update.delivery == ChirpDelivery::optional; });
    }
  }
  flush();
  if (!is_busy()) on_idle_();
}

// What was not answered is sent again after the next connect().
void ChirpClient::disconnect() {
  connection_.reset();
  std::erase_if(unanswered_, [](const ChirpUpdate& update) { return update.expression.empty(); });
  queue_.insert_range(queue_.begin(), std::exchange(unanswered_, {}));
}

}  // namespace memwarden
