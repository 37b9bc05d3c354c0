#pragma once
#include <vector>

template <typename T> T clamp_to(T value, T limit) { //= 500
  if (value > limit)                                 //= 500
    return limit / value;                            //= 139
  return value;                                      //= 361
}

struct Shape {
  Shape() { made++; } //= 400
  virtual ~Shape() {
    destroyed++; //= 400
  }
  virtual double area() const = 0;
  static inline int made, destroyed;
};

__attribute__((noinline)) inline int checked(int value) { //= 600
  return value;                                           //= 600
}

int parse(int value);
double total_area(const std::vector<Shape *> &shapes);
