// A run's usage over time, drawn with block characters.
#pragma once

#include <string>

#include "record/run.hpp"

namespace memwarden::views {

// Empty if the run has no samples.
std::string format_text_chart(const record::Run& run);

}  // namespace memwarden::views
