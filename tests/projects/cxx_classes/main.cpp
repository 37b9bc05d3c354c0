// The comment at the end of a line says how often it runs.
#include <cstdio>
#include <stdexcept>

#include "shapes.h"

namespace geometry {
struct Square : Shape {
  double area() const override { return 4; } //= 300
};
struct Circle : Shape {
  double area() const override { return 3.14; } //= 100
};
} // namespace geometry

int main() {
  std::vector<Shape *> shapes;
  for (int i = 0; i < 400; i++) { //= 401
    if (checked(i) % 4 == 0)
      shapes.push_back(new geometry::Circle); //= 100
    else
      shapes.push_back(new geometry::Square); //= 300
  }
  double sum = total_area(shapes); //= 1
  for (Shape *shape : shapes)
    delete shape; //= 400

  int failures = 0;
  for (int i = 0; i < 200; i++) {
    try {
      sum += parse(i); //= 200
      sum /= 2;        //= 190
    } catch (const std::exception &) {
      failures++; //= 10
    }
  }
  for (long i = 0; i < 310; i++)
    sum += clamp_to(i, 170L); //= 310
  std::printf("%f %d\n", sum, failures);
}
