// Writes the report: one HTML file with the page, the chart library and the data, or the summary as JSON.
#include <cerrno>
#include <format>
#include <memory>
#include <system_error>

#include "memwarden/record_views.hpp"
#include "views/formatting.hpp"
#include "views/report_data.hpp"

namespace memwarden {
namespace {

// Only a C array takes its length from #embed, which C++ has only as an extension.
// NOLINTBEGIN(modernize-avoid-c-arrays)
constexpr char page_body[] = {
#embed "page/body.html" suffix(, 0)
};
constexpr char page_style[] = {
#embed "dist/uPlot.min.css" suffix(, )
#embed "page/style.css" suffix(, 0)
};
constexpr char library_license[] = {
#embed "LICENSE" suffix(, 0)
};
constexpr char library_script[] = {
#embed "dist/uPlot.iife.min.js" suffix(, 0)
};
constexpr char page_script[] = {
#embed "page/dom.js" suffix(, )
#embed "page/format.js" suffix(, )
#embed "page/zoom.js" suffix(, )
#embed "page/chart.js" suffix(, )
#embed "page/node_chart.js" suffix(, )
#embed "page/scatter.js" suffix(, )
#embed "page/filter.js" suffix(, )
#embed "page/violations.js" suffix(, )
#embed "page/rankings.js" suffix(, )
#embed "page/main.js" suffix(, 0)
};
// NOLINTEND(modernize-avoid-c-arrays)

// The Content-Security-Policy blocks all network requests.
constexpr std::string_view page_start = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>memwarden report</title>
<style>
)";

// An empty `output_path` means stdout.
void write_parts(const std::filesystem::path& output_path, std::initializer_list<std::string_view> parts) {
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(nullptr, std::fclose);
  if (!output_path.empty()) {
    file.reset(std::fopen(output_path.c_str(), "we"));
    if (!file)
      throw std::system_error(errno, std::generic_category(), "cannot write " + escape_text(output_path.native()));
  }
  std::FILE* const stream = file ? file.get() : stdout;
  for (const std::string_view part : parts) views::write_output(part, stream);
  views::flush_output(stream);
}

}  // namespace

void write_report(const views::RunSource& source, const std::filesystem::path& output_path, bool as_json) {
  if (source.reads_file(output_path))
    throw std::runtime_error(
        std::format("will not write the report over the record {}", escape_text(output_path.native())));

  if (as_json) {
    write_parts(output_path, {views::report::make_summary_json(source), "\n"});
    return;
  }
  write_parts(output_path,
              {page_start, page_style, "</style>\n", page_body, R"(<script id="data" type="application/json">)",
               views::report::make_page_json(source), "</script>\n<script>\n/* uPlot\n", library_license, "*/\n",
               library_script, "</script>\n<script>\n", page_script, "</script>\n</html>\n"});
}

}  // namespace memwarden
