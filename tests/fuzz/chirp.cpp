// The job owns its chirp file, and nothing in it or in an attribute may become a second command.
#include "batch/htcondor/chirp_client.hpp"
#include "batch/htcondor/classad.hpp"
#include "fuzz.hpp"

void memwarden::fuzz(const std::string& text) {
  if (const auto config = parse_chirp_config(text)) {
    require(
        config->cookie.size() <= 128 && !config->cookie.contains(' ') && escape_text(config->cookie) == config->cookie,
        "a cookie is one short word");
  }
  const std::string line = format_chirp_command({.name = "Name", .expression = quote(text)});
  require(line.find('\n') == line.size() - 1, "an update is one line");
}
