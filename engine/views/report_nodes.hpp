// The report's figures and time series for one node.
#pragma once

#include "views/report_values.hpp"
#include "views/run_source.hpp"

namespace memwarden::views::report {

// In these functions, `node.rows` must not be empty.

// An element of the summary's `node_memory`.
Json summarize_node(const NodeHistory& node);
// The integral of NodeTotals::lent over time, without the gaps in the record.
double compute_lent_gib_hours(const NodeHistory& node);
// The row with the least available memory in each of `interval_count` equal intervals, and a null point for each gap.
Json make_node_series(const NodeHistory& node, std::int64_t interval_count);

}  // namespace memwarden::views::report
