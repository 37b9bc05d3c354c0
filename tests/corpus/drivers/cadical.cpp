// Solves random formulas, about half of which can be satisfied.
#include <random>

#include "cadical.hpp"

int main() {
  std::mt19937 noise;
  for (int variables = 120; variables <= 210; variables += 30) {
    CaDiCaL::Solver solver;
    for (int clause = 0; clause < variables * 425 / 100; clause++) {
      for (int literal = 0; literal < 3; literal++) {
        int variable = 1 + noise() % variables;
        solver.add(noise() % 2 ? variable : -variable);
      }
      solver.add(0);
    }
    if (!solver.solve())
      return 1;
  }
}
