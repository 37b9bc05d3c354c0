// Compiles and runs the script that is named on the command line.
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "Luau/Compiler.h"
#include "lua.h"
#include "lualib.h"

int main(int argc, char **argv) {
  std::stringstream source;
  source << std::ifstream(argv[1]).rdbuf();
  Luau::CompileOptions options;
  options.optimizationLevel = 2;
  std::string bytecode = Luau::compile(source.str(), options);

  lua_State *state = luaL_newstate();
  // The collector paces itself by the clock, and no two runs would be alike.
  lua_gc(state, LUA_GCSTOP, 0);
  luaL_openlibs(state);
  lua_pushinteger(state, argc > 2 ? std::atoi(argv[2]) : 1);
  lua_setglobal(state, "scale");
  bool failed = luau_load(state, "=script", bytecode.data(), bytecode.size(), 0) || lua_pcall(state, 0, 0, 0);
  if (failed)
    std::fprintf(stderr, "%s\n", lua_tostring(state, -1));
  lua_gc(state, LUA_GCCOLLECT, 0);
  lua_close(state);
  return failed;
}
