// Makes a hilly mesh, then reorders, packs, simplifies and splits it.
#include <array>
#include <cmath>
#include <vector>

#include "meshoptimizer.h"

int main() {
  using Point = std::array<float, 3>;
  const size_t size = sizeof(Point);
  std::vector<Point> corners;
  for (int cell = 0; cell < 70 * 70; cell++)
    for (int corner : {0, 1, 2, 2, 1, 3}) {
      float x = cell % 70 + corner % 2, y = cell / 70 + corner / 2;
      corners.push_back({x, y, 6 * std::sin(x / 5) * std::cos(y / 7)});
    }
  const size_t count = corners.size();
  std::vector<unsigned> remap(count), mesh(count), other(2 * count);
  size_t kept = meshopt_generateVertexRemap(remap.data(), nullptr, count, corners.data(), count, size);
  std::vector<Point> points(kept);
  float *places = points[0].data();
  meshopt_remapIndexBuffer(mesh.data(), nullptr, count, remap.data());
  meshopt_remapVertexBuffer(places, corners.data(), count, size, remap.data());
  meshopt_spatialSortTriangles(mesh.data(), mesh.data(), count, places, kept, size);
  meshopt_optimizeVertexCache(mesh.data(), mesh.data(), count, kept);
  meshopt_optimizeOverdraw(mesh.data(), mesh.data(), count, places, kept, size, 1.05f);
  meshopt_optimizeVertexFetch(places, mesh.data(), count, places, kept, size);
  meshopt_analyzeOverdraw(mesh.data(), count, places, kept, size);
  meshopt_stripify(other.data(), mesh.data(), count, kept, 0);
  meshopt_simplify(other.data(), mesh.data(), count, places, kept, size, count / 8, 0.05f, 0, nullptr);
  meshopt_simplifySloppy(other.data(), mesh.data(), count, places, kept, size, nullptr, count / 8, 0.05f, nullptr);

  std::vector<unsigned char> bytes(16 * count);
  std::vector<meshopt_Meshlet> meshlets(meshopt_buildMeshletsBound(count, 64, 124));
  meshopt_buildMeshlets(meshlets.data(), other.data(), bytes.data(), mesh.data(), count, places, kept, size, 64, 124, 0.25f);
  size_t length = meshopt_encodeIndexBuffer(bytes.data(), bytes.size(), mesh.data(), count);
  if (meshopt_decodeIndexBuffer(other.data(), count, sizeof(unsigned), bytes.data(), length))
    return 1;
  length = meshopt_encodeVertexBuffer(bytes.data(), bytes.size(), places, kept, size);
  return meshopt_decodeVertexBuffer(places, kept, size, bytes.data(), length);
}
