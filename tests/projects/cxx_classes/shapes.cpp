#include "shapes.h"

#include <algorithm>
#include <stdexcept>

int parse(int value) {                   //= 200
  if (checked(value) % 20 == 0)          //= 200
    throw std::invalid_argument("zero"); //= 10
  return clamp_to(value, 1000);          //= 190
}

double total_area(const std::vector<Shape *> &shapes) { //= 1
  double total = 0;
  std::for_each(shapes.begin(), shapes.end(), [&](const Shape *shape) {
    total += shape->area(); //= 400
  });
  return total; //= 1
}
