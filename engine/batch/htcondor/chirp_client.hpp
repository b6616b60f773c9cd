// Sets the attributes of one job, through its starter.
#pragma once

#include <map>

#include "memwarden/host.hpp"

namespace memwarden {

struct ChirpConfig {
  std::uint16_t port = 0;
  std::string cookie;
};

// "host port cookie". The job owns the file, so the host is ignored, and the cookie must be alphanumeric.
std::optional<ChirpConfig> parse_chirp_config(std::string_view text);

struct ChirpEndpoint {
  SocketAddress address;
  std::string cookie;
};

enum class ChirpDelivery : std::uint8_t {
  delayed,    // with the starter's next update
  immediate,  // needs WantRemoteUpdates, and blocks the starter until the schedd has answered
  optional,   // immediate, but dropped if the schedd has been slow
};

struct ChirpUpdate {
  std::string name;  // if empty, `expression` is a line for the user log
  std::string expression;
  ChirpDelivery delivery = ChirpDelivery::delayed;
};

std::string format_chirp_command(const ChirpUpdate& update);

// One connection keeps the updates in order. While the starter is busy, newer values replace those that are queued.
class ChirpClient {
 public:
  explicit ChirpClient(Host& host) : host_(host) {}

  // `on_idle` is called when the last update has been answered, or when the connection is lost.
  void connect(const ChirpEndpoint& endpoint, Handler on_idle);
  void enqueue(ChirpUpdate update);
  void flush();

  [[nodiscard]] bool is_connected() const { return connection_ != nullptr; }
  [[nodiscard]] bool is_busy() const { return is_connected() && (!unanswered_.empty() || !queue_.empty()); }
  [[nodiscard]] bool is_immediate_refused() const { return is_immediate_refused_; }

 private:
  void handle_data(std::string_view data);
  void send_lines(const std::string& lines);
  void disconnect();

  Host& host_;
  std::unique_ptr<Connection> connection_;
  Handler on_idle_;
  std::map<std::string, std::string> delayed_values_;
  std::vector<ChirpUpdate> queue_, unanswered_;
  Time send_time_;
  bool is_reply_negative_ = false;
  bool is_immediate_refused_ = false;
};

}  // namespace memwarden
