/* Runs the Lua script that is named on the command line. */
#include <stdio.h>
#include <stdlib.h>

#include "lauxlib.h"
#include "lualib.h"

int main(int argc, char **argv) {
  lua_State *state = luaL_newstate();
  luaL_openlibs(state);
  lua_pushinteger(state, argc > 2 ? atoi(argv[2]) : 1);
  lua_setglobal(state, "scale");
  int failed = luaL_dofile(state, argv[1]);
  if (failed)
    fprintf(stderr, "%s\n", lua_tostring(state, -1));
  lua_close(state);
  return failed;
}
