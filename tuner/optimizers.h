#pragma once

#include <random>

#include "tuner/scoreboard.h"

/// Ways to go on from the best points that have been scored. They use the generator's own output, since the
/// standard's distributions differ between libraries.
namespace sureshot::tuner {

/// Scores all neighbours of the best few, until none is new.
void climb(Scoreboard& board);

/// Simulated annealing: chains move one knob at a time, and take a worse point less and less readily. Costs
/// must be positive, since the temperature is a share of them.
void anneal(Scoreboard& board, std::mt19937_64& random);

/// A genetic algorithm: children take each knob from one of two parents, and the best of all make the next
/// generation.
void evolve(Scoreboard& board, std::mt19937_64& random);

}  // namespace sureshot::tuner
