#include "base/suggestion.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <format>
#include <vector>

#include "base/text.hpp"

namespace memwarden::text {
namespace {

// Optimal string alignment distance: a transposition of adjacent characters is one edit.
std::size_t compute_edit_distance(std::string_view from, std::string_view to) {
  std::vector distances(from.size() + 1, std::vector<std::size_t>(to.size() + 1));
  for (std::size_t i = 0; i <= from.size(); ++i) {
    for (std::size_t j = 0; j <= to.size(); ++j) {
      if (i == 0 || j == 0) {
        distances[i][j] = i + j;
        continue;
      }
      const std::size_t substitution_cost = from[i - 1] == to[j - 1] ? 0 : 1;
      distances[i][j] =
          std::min({distances[i - 1][j] + 1, distances[i][j - 1] + 1, distances[i - 1][j - 1] + substitution_cost});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1])
        distances[i][j] = std::min(distances[i][j], distances[i - 2][j - 2] + 1);
    }
  }
  return distances.back().back();
}

// Most similar first. An example of a substring match is grace_period for grace.
enum class Similarity : std::uint8_t { typo, substring, none };

Similarity classify_similarity(std::string_view word, std::string_view choice) {
  if (compute_edit_distance(word, choice) <= (choice.size() + 2) / 3) return Similarity::typo;
  if (std::min(word.size(), choice.size()) >= 3 && (word.contains(choice) || choice.contains(word)))
    return Similarity::substring;
  return Similarity::none;
}

std::string format_choices(std::span<const std::string_view> choices) {
  std::string list;
  for (const auto& choice : choices) {
    if (!list.empty()) list += &choice == &choices.back() ? " or " : ", ";
    list += quote_for_error(choice);
  }
  return list;
}

}  // namespace

std::string format_suggestion(std::string_view input, std::span<const std::string_view> choices) {
  constexpr std::size_t max_compared_length = 64;
  const std::string word = to_lowercase(input.substr(0, max_compared_length));
  const auto get_rank = [&](std::string_view choice) {
    const std::string lower = to_lowercase(choice);
    return std::pair{classify_similarity(word, lower), compute_edit_distance(word, lower)};
  };
  const std::string_view nearest = std::ranges::min(choices, {}, get_rank);
  if (get_rank(nearest).first == Similarity::none) return "use " + format_choices(choices);
  return std::format("did you mean {}?", quote_for_error(nearest));
}

}  // namespace memwarden::text
