/* Fills a database, looks up and deletes keys in it, and walks through what is left. */
#include <stdio.h>

#include "lmdb.h"

int main(void) {
  MDB_env *store;
  remove("store");
  if (mdb_env_create(&store) || mdb_env_set_mapsize(store, 1 << 28) || mdb_env_set_maxdbs(store, 2) ||
      mdb_env_open(store, "store", MDB_NOSUBDIR | MDB_NOSYNC, 0600))
    return 1;
  static char text[6000];
  unsigned noise = 1;
  for (int round = 0; round < 60; round++) {
    MDB_txn *work;
    MDB_dbi table;
    MDB_cursor *cursor;
    if (mdb_txn_begin(store, NULL, 0, &work) ||
        mdb_dbi_open(work, round % 3 ? "plain" : "sets", MDB_CREATE | (round % 3 ? 0 : MDB_DUPSORT), &table))
      return 1;
    MDB_val key, value;
    for (int step = 0; step < 800; step++) {
      noise = noise * 69069 + 1;
      key = (MDB_val){sprintf(text, "key %u", noise >> 19), text};
      value = (MDB_val){round % 3 && step % 97 == 0 ? sizeof text : 12 + noise % 90, text};
      if (step % 4 < 2)
        mdb_put(work, table, &key, &value, 0);
      else if (!mdb_get(work, table, &key, &value) && step % 4 == 3)
        mdb_del(work, table, &key, NULL);
    }
    if (mdb_cursor_open(work, table, &cursor))
      return 1;
    while (!mdb_cursor_get(cursor, &key, &value, round % 2 ? MDB_NEXT : MDB_PREV)) {
    }
    mdb_cursor_close(cursor);
    if (mdb_txn_commit(work))
      return 1;
  }
  mdb_env_close(store);
  return 0;
}
