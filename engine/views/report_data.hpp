// The report's contents, as JSON text.
#pragma once

#include <string>

#include "views/run_source.hpp"

namespace memwarden::views::report {

// The output of `report --json`, which docs/report.md specifies.
std::string make_summary_json(const RunSource& source);
// PageData of page/page_data.d.ts. It contains no '<', so it is safe inside an HTML script element.
std::string make_page_json(const RunSource& source);

}  // namespace memwarden::views::report
