/* Fills and queries a database in memory. The argument is the number of rows. */
#include <stdio.h>

#include "sqlite3.h"

static const char workload[] =
    "CREATE TABLE person(id INTEGER PRIMARY KEY, name TEXT, age INT, city INT);"
    "CREATE TABLE city(id INTEGER PRIMARY KEY, name TEXT UNIQUE);"
    "CREATE TABLE audit(person INT, age INT);"
    "CREATE TRIGGER aged AFTER UPDATE ON person BEGIN INSERT INTO audit VALUES(old.id, old.age); END;"
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %s)"
    "  INSERT INTO person SELECT i, printf('name%%d', i * 7919 %% 1000), i %% 90, i %% 50 FROM n;"
    "INSERT INTO city SELECT DISTINCT city, 'city' || city FROM person;"
    "CREATE INDEX by_age ON person(age, name);"
    "ANALYZE;"
    "SELECT c.name, avg(age), count(*) FROM person p JOIN city c ON c.id = p.city GROUP BY 1 ORDER BY 2;"
    "SELECT name, rank() OVER (PARTITION BY city ORDER BY age) FROM person WHERE name LIKE '%%12%%';"
    "SELECT json_group_array(json_object('n', upper(name))) FROM person WHERE age IN (3, 5, 8);"
    "UPDATE person SET age = age + 1 WHERE id %% 3 = 0;"
    "DELETE FROM person WHERE age > 80 OR city IN (SELECT id FROM city WHERE name GLOB '*7');";

int main(int argc, char **argv) {
  sqlite3 *database;
  sqlite3_open(":memory:", &database);
  char *script = sqlite3_mprintf(workload, argc > 1 ? argv[1] : "20000");
  int failed = sqlite3_exec(database, script, NULL, NULL, NULL);
  if (failed)
    fprintf(stderr, "%s\n", sqlite3_errmsg(database));
  sqlite3_free(script);
  sqlite3_close(database);
  return failed;
}
