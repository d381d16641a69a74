#include "tuner/optimizers.h"

#include <algorithm>
#include <cmath>

namespace sureshot::tuner {
namespace {

Point cross(const Space& space, const Point& mother, const Point& father, std::mt19937_64& random) {
  constexpr int kMostAttempts = 16;  // to draw a point that is valid
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    Point child = mother;
    for (size_t knob = 0; knob < child.size(); ++knob)
      child[knob] = random() % 2 == 0 ? mother[knob] : father[knob];
    if (space.is_valid(child)) return child;
  }
  return mother;
}

}  // namespace

void climb(Scoreboard& board) {
  constexpr size_t kClimbers = 4;
  constexpr int kMostClimbs = 8;
  for (int climb = 0; climb < kMostClimbs; ++climb) {
    std::vector<Point> next;
    for (const Point& point : board.best(kClimbers))
      std::ranges::move(board.space().neighbours(point), std::back_inserter(next));
    if (board.score(next) == 0) return;
  }
}

void anneal(Scoreboard& board, std::mt19937_64& random) {
  constexpr size_t kChains = 24;
  constexpr int kSteps = 24;
  constexpr double kFirstTemperature = 0.05;
  std::vector<Point> chains = board.best(kChains);
  for (int step = 0; step < kSteps; ++step) {
    std::vector<Point> moves;
    for (const Point& point : chains) moves.push_back(board.space().mutate(point, random));
    board.score(moves);

    const double temperature = kFirstTemperature * (kSteps - step) / kSteps;
    for (size_t i = 0; i < chains.size(); ++i) {
      const double chance = std::pow(board.cost_of(chains[i]) / board.cost_of(moves[i]), 1 / temperature);
      if (std::ldexp(static_cast<double>(random() >> 11), -53) < chance) chains[i] = moves[i];
    }
  }
}

void evolve(Scoreboard& board, std::mt19937_64& random) {
  constexpr size_t kPopulation = 48;
  constexpr int kGenerations = 12;
  for (int generation = 0; generation < kGenerations; ++generation) {
    const std::vector<Point> parents = board.best(kPopulation);
    const auto better_of_two = [&]() -> const Point& {
      const size_t first = random() % parents.size();
      return parents[std::min(first, random() % parents.size())];
    };
    std::vector<Point> children;
    while (children.size() < kPopulation) {
      const Point& mother = better_of_two();
      const Point child = cross(board.space(), mother, better_of_two(), random);
      children.push_back(random() % 2 == 0 ? child : board.space().mutate(child, random));
    }
    board.score(children);
  }
}

}  // namespace sureshot::tuner
