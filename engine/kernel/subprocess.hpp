// Runs another program, without a shell and with a timeout.
#pragma once

#include "memwarden/host.hpp"

namespace memwarden {

// Blocks.
CommandResult run_subprocess(std::vector<std::string> command, std::string_view input, Duration timeout,
                             const std::stop_token& stop = {});

// The null-terminated array that exec takes. It points into `arguments`.
std::vector<char*> make_argument_vector(std::vector<std::string>& arguments);

}  // namespace memwarden
