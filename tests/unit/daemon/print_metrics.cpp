// Every metric, for promtool to check.
#include <cstdio>

#include "memwarden/snapshot.hpp"

int main() { return std::fputs(memwarden::format_metrics({.pressure = 1.5}).c_str(), stdout) < 0 ? 1 : 0; }
